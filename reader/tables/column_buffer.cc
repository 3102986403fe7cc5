#include "reader/tables/column_buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "base/units.h"

namespace graphtap {
namespace {

constexpr size_t kArrowAlignment = 64;

// Touching new memory 4 KiB at a time would take longer than decoding the values that fill it. So a
// buffer that outgrows the first size moves to whole huge pages.
constexpr size_t kLargestSmallBuffer = 128 * kKiB;
constexpr size_t kHugePageBytes = 2 * kMiB;

size_t RoundUpTo(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace

void ColumnBuffer::Grow(size_t needed) {
  const size_t wanted = std::max({needed, 2 * capacity_, kArrowAlignment});
  MoveTo(wanted > kLargestSmallBuffer ? RoundUpTo(wanted, kHugePageBytes) : wanted);
}

void ColumnBuffer::Shrink() {
  if (size_ < capacity_ / 4) MoveTo(std::max(size_, kArrowAlignment));
}

void ColumnBuffer::MoveTo(size_t capacity) {
  const size_t alignment = capacity < kHugePageBytes ? kArrowAlignment : kHugePageBytes;
  capacity = RoundUpTo(capacity, alignment);
  std::unique_ptr<char, Free> moved(static_cast<char*>(std::aligned_alloc(alignment, capacity)));
  if (moved == nullptr) throw std::bad_alloc();
  if (alignment == kHugePageBytes) madvise(moved.get(), capacity, MADV_HUGEPAGE);
  std::copy_n(bytes_.get(), size_, moved.get());
  bytes_ = std::move(moved);
  capacity_ = capacity;
}

}  // namespace graphtap
