#include "runtime/device/spare_streams.h"

#include <map>

#include "graphtap/base/mutex.h"

namespace graphtap::gpu {
namespace {

constexpr size_t kMaxSpares = 4;

struct Spares {
  Mutex mutex;
  std::map<const Backend*, std::vector<std::unique_ptr<Stream>>> streams ABSL_GUARDED_BY(mutex);
};

Spares& TheSpares() {
  static auto* const kSpares = new Spares;  // CUDA may have shut down before a destructor ran.
  return *kSpares;
}

}  // namespace

std::unique_ptr<Stream> TakeSpareStream(const Backend& backend) {
  Spares& spares = TheSpares();
  const MutexLock lock(spares.mutex);
  auto& streams = spares.streams[&backend];
  if (streams.empty()) return nullptr;
  std::unique_ptr<Stream> stream = std::move(streams.back());
  streams.pop_back();
  return stream;
}

void KeepSpareStream(const Backend& backend, std::unique_ptr<Stream> stream) {
  Spares& spares = TheSpares();
  const MutexLock lock(spares.mutex);
  auto& streams = spares.streams[&backend];
  if (streams.size() < kMaxSpares) streams.push_back(std::move(stream));
}

void CloseSpareStreams() {
  Spares& spares = TheSpares();
  const MutexLock lock(spares.mutex);
  spares.streams.clear();
}

}  // namespace graphtap::gpu
