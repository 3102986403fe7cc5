#pragma once

#include <map>

#include "graphtap/runtime/tensor.h"
#include "runtime/device/backend/backend.h"

namespace graphtap::gpu {

inline constexpr int64_t kMaxDeviceElements = std::numeric_limits<int32_t>::max();

// The device memory of one stream. A tensor that is let go on a thread where a pool is in scope
// goes to that pool, and can be used again at once, because the stream keeps the order. Elsewhere
// it is freed. Equal steps get equal addresses, which is what lets them be replayed.
class MemoryPool {
 public:
  class Scope {
   public:
    explicit Scope(MemoryPool& pool);
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    MemoryPool* const outer_;
  };

  explicit MemoryPool(Backend& backend) : backend_(backend) {}
  MemoryPool(const MemoryPool&) = delete;
  ~MemoryPool() { FreeIdle(); }

  // These two free memory, so the stream must be idle.
  void BeginStep();
  void FreeIdle() { FreeIdleSince(step_); }

  absl::StatusOr<Tensor> Take(DType dtype, Shape shape, int64_t size);

  // Returns the bytes that the step has taken, less those that it has let go.
  int64_t busy_bytes() const { return busy_bytes_; }

 private:
  struct Block;
  friend Array ArrayOf(const Tensor& tensor);

  void FreeIdleSince(int64_t step);

  Backend& backend_;
  // Maps the size and address of each idle block to the step that last used it.
  std::map<std::pair<int64_t, Address>, int64_t> idle_;
  int64_t busy_bytes_ = 0;
  int64_t step_ = 0;
};

// Returns where a tensor on the device is. One that holds nothing has the address 0.
Array ArrayOf(const Tensor& tensor);
inline Address AddressOf(const Tensor& tensor) { return ArrayOf(tensor).address; }

}  // namespace graphtap::gpu
