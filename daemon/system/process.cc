#include "daemon/system/process.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/cores.h"
#include "base/shortage.h"
#include "daemon/system/descriptor_cache.h"

namespace graphtap {

void PrepareProcess() {
  // An arena keeps much of the most memory that it ever held, and each reload's threads take the
  // next arena. With glibc's default of eight for each core, memory would creep up for hours.
  mallopt(M_ARENA_MAX, CountCores());
  WaitOutShortages();
  // Records hold what models and callers said, so other users get no rights to any file of ours.
  umask(umask(0) | S_IRWXO);
}

size_t RaiseDescriptorLimit(size_t jobs) {
  constexpr size_t kOtherDescriptors = 96;
  constexpr size_t kFewestConnections = 16;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const size_t taken = jobs + MaxSegmentDescriptors() + kOtherDescriptors;
  return std::max<size_t>(limit.rlim_cur, taken + kFewestConnections) - taken;
}

}  // namespace graphtap
