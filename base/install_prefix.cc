#include "base/install_prefix.h"

#include <sys/auxv.h>

namespace graphtap {

std::filesystem::path RunningProgram() {
  std::error_code error;
  std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) {
    // A chroot may have no /proc. The kernel also gives the path by which the program was started.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* const started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
    program = std::filesystem::canonical(started_as, error);
  }
  return program;
}

}  // namespace graphtap
