#include "proto/range_checksums.h"

#include <algorithm>

#include "base/status.h"
#include "proto/crc32c.h"

namespace graphtap {

absl::StatusOr<std::optional<uint32_t>> RangeChecksums::Crc(uint64_t begin, uint64_t end) {
  if (begin < first_mark_ || begin > LastMark()) {
    marks_ = {0};
    first_mark_ = begin;
  }
  for (; first_mark_ + kBlockBytes <= begin; first_mark_ += kBlockBytes) marks_.pop_front();
  ASSIGN_OR_RETURN(const std::optional<uint32_t> prefix, CrcUpTo(begin));
  ASSIGN_OR_RETURN(const std::optional<uint32_t> whole, CrcUpTo(end));
  if (!prefix || !whole) return std::nullopt;
  return Crc32cOfSuffix(*whole, *prefix, end - begin);
}

absl::StatusOr<std::optional<uint32_t>> RangeChecksums::CrcUpTo(uint64_t end) {
  constexpr uint64_t kBlocksPerRead = 256;
  buffer_.resize(kBlocksPerRead * kBlockBytes);
  while (LastMark() + kBlockBytes <= end) {
    const size_t wanted = std::min((end - LastMark()) / kBlockBytes, kBlocksPerRead) * kBlockBytes;
    ASSIGN_OR_RETURN(const size_t got, file_->Read(LastMark(), {buffer_.data(), wanted}));
    for (size_t at = 0; at + kBlockBytes <= got; at += kBlockBytes) {
      marks_.push_back(Crc32c({buffer_.data() + at, kBlockBytes}, marks_.back()));
    }
    if (got < wanted) return std::nullopt;
  }
  const size_t rest = (end - first_mark_) % kBlockBytes;
  ASSIGN_OR_RETURN(const size_t got, file_->Read(end - rest, {buffer_.data(), rest}));
  if (got < rest) return std::nullopt;
  return Crc32c({buffer_.data(), rest}, marks_[(end - first_mark_) / kBlockBytes]);
}

}  // namespace graphtap
