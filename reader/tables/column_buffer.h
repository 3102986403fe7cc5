#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>

namespace graphtap {

// The bytes of one of a column's buffers. Unlike a vector, it does not clear what it adds.
class ColumnBuffer {
 public:
  ColumnBuffer() = default;
  ColumnBuffer(ColumnBuffer&& other) noexcept { *this = std::move(other); }
  ColumnBuffer& operator=(ColumnBuffer&& other) noexcept {
    bytes_ = std::move(other.bytes_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  // Adds room for `count` elements, which the caller must fill.
  template <typename T = char>
  T* Extend(size_t count) {
    const size_t start = size_;
    if (start + count * sizeof(T) > capacity_ || bytes_ == nullptr) Grow(start + count * sizeof(T));
    size_ += count * sizeof(T);
    return reinterpret_cast<T*>(bytes_.get() + start);
  }

  void Retract(size_t bytes) { size_ -= bytes; }

  // Gives back the memory that it does not need, if that is most of it.
  void Shrink();

  const char* data() const { return bytes_.get(); }
  size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  void Grow(size_t needed);
  void MoveTo(size_t capacity);

  std::unique_ptr<char, Free> bytes_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace graphtap
