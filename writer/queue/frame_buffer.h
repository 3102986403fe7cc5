#pragma once

#include <vector>

#include <absl/strings/string_view.h>

#include "base/units.h"
#include "proto/frame.h"

namespace graphtap {

// A batch of this size is written at once, without waiting for more records.
inline constexpr size_t kFullBatchBytes = 256 * kKiB;

// TFRecord frames, back to back in memory that is reused from one batch to the next. Not
// thread-safe.
class FrameBuffer {
 public:
  absl::string_view view() const { return {memory_.data(), size_}; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // Whether Reserve() has nothing to do for such a payload.
  bool HasMemoryFor(size_t payload_bytes) const {
    return size_ + payload_bytes + kFrameOverheadBytes <= memory_.size();
  }

  // Makes sure that Add() of such a payload will not allocate, and so cannot throw.
  void Reserve(size_t payload_bytes);

  // Prepares the buffer to grow large, in a way that lets Clear() return all of its memory to the
  // kernel.
  void ReserveOwnMapping();

  // Appends a frame that holds `payload`.
  void Add(absl::string_view payload);

  // Removes the frames. It also frees the memory if a burst has left far more than these frames
  // needed, or if they took more than `max_kept_bytes`.
  void Clear(size_t max_kept_bytes);

 private:
  std::vector<char> memory_;
  size_t size_ = 0;  // How much of `memory_` holds frames.
};

}  // namespace graphtap
