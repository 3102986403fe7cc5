#include "runtime/tensor/buffer_pool.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <bit>
#include <new>

namespace graphtap {

struct alignas(internal::Elements::kHeaderBytes) Buffer {
  void* elements() { return this + 1; }

  std::atomic<int64_t> references = 1;
  size_t capacity = 0;
  int64_t count = 0;
  int64_t last_step = 0;
  Buffer* next = nullptr;
  std::shared_ptr<BufferPool> pool;
  DType dtype = DType::kInvalid;
};
static_assert(sizeof(Buffer) == internal::Elements::kHeaderBytes);

namespace {

constexpr std::align_val_t kAlignment{alignof(Buffer)};
constexpr size_t kSmallest = 64;
constexpr int64_t kStepsKeptIdle = 32;

constinit thread_local BufferPool* current_pool = nullptr;
constinit Buffer closed;  // This marks the list of a pool that has no owner.

// There are four classes for each doubling, so at most a fifth of a buffer is unused.
size_t SizeClass(size_t bytes) {
  if (bytes <= kSmallest) return 0;
  const size_t shift = std::bit_width(bytes - 1) - 3;
  return (shift - 4) * 4 + ((bytes - 1) >> shift) - 3;
}

size_t Capacity(size_t size_class) { return (4 + size_class % 4) << (4 + size_class / 4); }

// Weights are streamed once a step, and small pages would each cost a TLB miss.
void AskForHugePages(void* memory, size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, memory, bytes) != nullptr) {
    madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

Buffer* NewBuffer(size_t capacity) {
  void* const memory = operator new(sizeof(Buffer) + capacity, kAlignment);
  AskForHugePages(memory, capacity);
  return new (memory) Buffer{.capacity = capacity};
}

void DeleteBuffer(Buffer* buffer) {
  buffer->~Buffer();
  operator delete(buffer, kAlignment);
}

}  // namespace

BufferPool::Owner BufferPool::Create(uint64_t max_bytes) {
  auto* const pool = new BufferPool(max_bytes);
  pool->self_.reset(pool);
  return {pool, [](BufferPool* owned) {
            const std::shared_ptr<BufferPool> last = std::move(owned->self_);
            owned->KeepAll(owned->returned_.exchange(&closed));
            owned->FreeIdleSince(owned->step_);
          }};
}

BufferPool::Scope::Scope(BufferPool* pool) : outer_(std::exchange(current_pool, pool)) {
  if (pool != nullptr) pool->BeginStep();
}

BufferPool::Scope::~Scope() { current_pool = outer_; }

BufferPool* BufferPool::current() { return current_pool; }

void BufferPool::BeginStep() {
  if (returned_.load(std::memory_order_relaxed) != nullptr) KeepAll(returned_.exchange(nullptr));
  if (++step_ % kStepsKeptIdle == 0) FreeIdleSince(step_ - kStepsKeptIdle);
}

Buffer* BufferPool::Take(size_t bytes) {
  const size_t wanted = SizeClass(bytes);
  // A buffer of up to twice the size is better than a new one.
  for (size_t size_class = wanted; size_class <= wanted + 4; ++size_class) {
    if (Buffer* const buffer = idle_[size_class]; buffer != nullptr) {
      idle_[size_class] = buffer->next;
      idle_bytes_ -= buffer->capacity;
      busy_bytes_ += buffer->capacity;
      buffer->references.store(1, std::memory_order_relaxed);
      return buffer;
    }
  }
  // Tensors that keep growing would leave a trail of every smaller size.
  if (!HasRoomFor(idle_bytes_ + bytes)) FreeIdleSince(step_);
  Buffer* const buffer = NewBuffer(Capacity(wanted));
  buffer->pool = self_;
  busy_bytes_ += buffer->capacity;
  ++allocations_;
  return buffer;
}

void BufferPool::Give(Buffer* buffer) {
  ASAN_POISON_MEMORY_REGION(buffer->elements(), buffer->capacity);
  if (current_pool == this) return Keep(buffer);
  buffer->next = returned_.load();
  do {
    if (buffer->next == &closed) return DeleteBuffer(buffer);
  } while (!returned_.compare_exchange_weak(buffer->next, buffer));
}

void BufferPool::KeepAll(Buffer* list) {
  while (list != nullptr) {
    Buffer* const next = list->next;
    Keep(list);
    list = next;
  }
}

void BufferPool::Keep(Buffer* buffer) {
  buffer->last_step = step_;
  Buffer*& head = idle_[SizeClass(buffer->capacity)];
  buffer->next = head;
  head = buffer;
  busy_bytes_ -= buffer->capacity;
  idle_bytes_ += buffer->capacity;
}

void BufferPool::FreeIdleSince(int64_t step) {
  for (Buffer*& head : idle_) {
    Buffer** link = &head;  // The most recently used come first.
    while (*link != nullptr && (*link)->last_step > step) link = &(*link)->next;
    while (*link != nullptr) {
      Buffer* const stale = *link;
      *link = stale->next;
      idle_bytes_ -= stale->capacity;
      DeleteBuffer(stale);
    }
  }
}

internal::Elements AllocateElements(DType dtype, int64_t count) {
  const size_t bytes = count * ElementBytes(dtype);
  Buffer* const buffer = current_pool != nullptr ? current_pool->Take(bytes) : NewBuffer(bytes);
  ASAN_POISON_MEMORY_REGION(buffer->elements(), buffer->capacity);
  ASAN_UNPOISON_MEMORY_REGION(buffer->elements(), bytes);
  buffer->dtype = dtype;
  buffer->count = count;
  if (dtype == DType::kString) {
    std::uninitialized_value_construct_n(static_cast<std::string*>(buffer->elements()), count);
  } else if (dtype == DType::kResource || dtype == DType::kVariant) {
    std::uninitialized_value_construct_n(static_cast<Handle*>(buffer->elements()), count);
  }
  return internal::Elements(&buffer->references);
}

void internal::Elements::Release() {
  // The only holder need not pay for an atomic write.
  if (is_shared() && count_->fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  auto* const buffer = reinterpret_cast<Buffer*>(count_);
  if (buffer->dtype == DType::kString) {
    std::destroy_n(static_cast<std::string*>(buffer->elements()), buffer->count);
  } else if (buffer->dtype == DType::kResource || buffer->dtype == DType::kVariant) {
    std::destroy_n(static_cast<Handle*>(buffer->elements()), buffer->count);
  }
  if (buffer->pool != nullptr) {
    buffer->pool->Give(buffer);
  } else {
    DeleteBuffer(buffer);
  }
}

}  // namespace graphtap
