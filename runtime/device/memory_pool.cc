#include "runtime/device/memory_pool.h"

#include <bit>

#include "base/status.h"

namespace graphtap::gpu {
namespace {

constexpr int64_t kStepsBetweenTrims = 256;

constinit thread_local MemoryPool* pool_in_scope = nullptr;

// Small blocks are exact, so that a checker sees an overrun. Larger ones waste at most an eighth.
int64_t BlockBytes(int64_t bytes) {
  if (bytes <= 4096) return std::max<int64_t>(bytes, 1);
  const auto unit = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return (bytes + unit - 1) / unit * unit;
}

void FreeBlock(Backend& backend, Address address) {
  ++backend.frees;
  backend.Free(address);
}

}  // namespace

struct MemoryPool::Block final : Object {
  Block(Backend& owner, Address at, int64_t size) : backend(owner), address(at), bytes(size) {}
  ~Block() override {
    MemoryPool* const pool = pool_in_scope;
    if (pool != nullptr && &pool->backend_ == &backend) {
      pool->idle_[{bytes, address}] = pool->step_;
      pool->busy_bytes_ -= bytes;
    } else {
      FreeBlock(backend, address);
    }
  }

  Backend& backend;
  const Address address;
  const int64_t bytes;
};

MemoryPool::Scope::Scope(MemoryPool& pool) : outer_(std::exchange(pool_in_scope, &pool)) {}

MemoryPool::Scope::~Scope() { pool_in_scope = outer_; }

void MemoryPool::BeginStep() {
  busy_bytes_ = 0;
  if (++step_ % kStepsBetweenTrims == 0) FreeIdleSince(step_ - kStepsBetweenTrims);
}

absl::StatusOr<Tensor> MemoryPool::Take(DType dtype, Shape shape, int64_t size) {
  const int64_t bytes = BlockBytes(size * static_cast<int64_t>(ElementBytes(dtype)));
  Address address = 0;
  if (const auto idle = idle_.lower_bound({bytes, 0});
      idle != idle_.end() && idle->first.first == bytes) {
    address = idle->first.second;
    idle_.erase(idle);
  } else {
    ASSIGN_OR_RETURN(address, backend_.Allocate(bytes));
  }
  busy_bytes_ += bytes;
  return Tensor::OnDevice(dtype, std::move(shape), size,
                          std::make_shared<Block>(backend_, address, bytes));
}

void MemoryPool::FreeIdleSince(int64_t step) {
  std::erase_if(idle_, [&](const auto& entry) {
    if (entry.second <= step) FreeBlock(backend_, entry.first.second);
    return entry.second <= step;
  });
}

Array ArrayOf(const Tensor& tensor) {
  if (!tensor.has_value()) return {};
  if (!tensor.on_device()) std::abort();
  Array array{static_cast<const MemoryPool::Block*>(tensor.device_memory())->address};
  if (tensor.dtype() == DType::kHalf) array.type = Type::kHalf;
  if (tensor.dtype() == DType::kBool) array.type = Type::kBool;
  if (tensor.dtype() == DType::kInt32) array.type = Type::kInt32;
  return array;
}

}  // namespace graphtap::gpu
