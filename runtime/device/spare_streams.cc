#include "runtime/device/spare_streams.h"

#include <map>
#include <mutex>

namespace graphtap::gpu {
namespace {

constexpr size_t kMaxSpares = 4;

struct Spares {
  std::mutex mutex;
  std::map<const Backend*, std::vector<std::unique_ptr<Stream>>> streams;
};

Spares& TheSpares() {
  static auto* const kSpares = new Spares;  // CUDA may have shut down before a destructor ran.
  return *kSpares;
}

}  // namespace

std::unique_ptr<Stream> TakeSpareStream(const Backend& backend) {
  const std::lock_guard lock(TheSpares().mutex);
  auto& streams = TheSpares().streams[&backend];
  if (streams.empty()) return nullptr;
  std::unique_ptr<Stream> stream = std::move(streams.back());
  streams.pop_back();
  return stream;
}

void KeepSpareStream(const Backend& backend, std::unique_ptr<Stream> stream) {
  const std::lock_guard lock(TheSpares().mutex);
  auto& streams = TheSpares().streams[&backend];
  if (streams.size() < kMaxSpares) streams.push_back(std::move(stream));
}

void CloseSpareStreams() {
  const std::lock_guard lock(TheSpares().mutex);
  TheSpares().streams.clear();
}

}  // namespace graphtap::gpu
