// The memory behind tensors.
#pragma once

#include <array>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

struct Buffer;
class DeviceStorage;

// Keeps the buffers that one step at a time has finished with. The next step asks for the same
// sizes in the same order, so it gets memory that is already mapped, and often still in cache.
// A tensor may outlive its pool, and may be let go on any thread.
class BufferPool {
 public:
  // The owner's deleter frees the idle buffers. The pool itself is freed with the last of the other
  // buffers.
  using Owner = std::unique_ptr<BufferPool, void (*)(BufferPool*)>;
  static Owner Create(uint64_t max_bytes);

  // While it lives, this thread's tensors come from `pool`, or from the heap if that is null.
  class Scope {
   public:
    explicit Scope(BufferPool* pool);
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    BufferPool* const outer_;
  };

  static BufferPool* current();

  uint64_t max_bytes() const { return max_bytes_; }
  uint64_t busy_bytes() const { return busy_bytes_; }
  bool HasRoomFor(uint64_t bytes) const { return busy_bytes_ + bytes <= max_bytes_; }

  // Returns how many buffers have come from the heap.
  int64_t allocations() const { return allocations_; }

  // The device is null, except while an op runs on a device.
  DeviceStorage*& device() { return device_; }

  Buffer* Take(size_t bytes);
  void Give(Buffer* buffer);

 private:
  static constexpr size_t kSizeClasses = 128;

  explicit BufferPool(uint64_t max_bytes) : max_bytes_(max_bytes) {}
  void BeginStep();
  void KeepAll(Buffer* list);
  void Keep(Buffer* buffer);
  void FreeIdleSince(int64_t step);

  const uint64_t max_bytes_;
  DeviceStorage* device_ = nullptr;
  std::shared_ptr<BufferPool> self_;  // The pool keeps itself alive until its owner lets go.
  std::array<Buffer*, kSizeClasses> idle_{};
  // This lists the buffers that were let go outside the step.
  std::atomic<Buffer*> returned_ = nullptr;
  uint64_t busy_bytes_ = 0;
  uint64_t idle_bytes_ = 0;
  int64_t step_ = 0;
  int64_t allocations_ = 0;
};

// Allocates from the current pool, if there is one. Throws std::bad_alloc.
internal::Elements AllocateElements(DType dtype, int64_t count);

}  // namespace graphtap
