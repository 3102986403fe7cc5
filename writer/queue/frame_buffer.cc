#include "writer/queue/frame_buffer.h"

#include <algorithm>

namespace graphtap {

void FrameBuffer::Reserve(size_t payload_bytes) {
  if (HasMemoryFor(payload_bytes)) return;
  // resize() touches every page that it adds, so the steps stay small.
  const size_t step = std::min(size_ / 2, kFullBatchBytes);
  memory_.resize(size_ + std::max(payload_bytes + kFrameOverheadBytes, step));
}

// glibc gives a block this large a mapping of its own, in which only the touched pages count.
// Memory that grew in smaller steps would stay for good in the malloc arena of each calling thread.
void FrameBuffer::ReserveOwnMapping() {
  constexpr size_t kOwnMappingBytes = 33 * kMiB;
  memory_.reserve(kOwnMappingBytes);
}

void FrameBuffer::Add(absl::string_view payload) {
  Reserve(payload.size());
  WriteFrame(payload, &memory_[size_]);
  size_ += payload.size() + kFrameOverheadBytes;
}

void FrameBuffer::Clear(size_t max_kept_bytes) {
  const bool is_mostly_unused = memory_.size() > 2 * std::max(size_, kFullBatchBytes);
  if (is_mostly_unused || size_ > max_kept_bytes) memory_ = std::vector<char>();
  size_ = 0;
}

}  // namespace graphtap
