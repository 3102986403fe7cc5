#pragma once

#include <unistd.h>

#include <utility>

namespace graphtap {

// Owns a file descriptor, or holds -1.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

  // Returns the descriptor, which the caller must then close.
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

}  // namespace graphtap
