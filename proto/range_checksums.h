#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "graphtap/base/file_system.h"

namespace graphtap {

// Gives the CRC32C of ranges of a file, reading each byte about once however many ranges overlap.
// Without it, a file full of frame headers with long claims would take quadratic time to search.
class RangeChecksums {
 public:
  static constexpr size_t kBlockBytes = 1024;

  explicit RangeChecksums(ReadableFile* file) : file_(file) {}

  // Returns nothing if the file ends before `end`. It is cheapest when `begin` never goes back.
  absl::StatusOr<std::optional<uint32_t>> Crc(uint64_t begin, uint64_t end);

 private:
  absl::StatusOr<std::optional<uint32_t>> CrcUpTo(uint64_t end);
  uint64_t LastMark() const { return first_mark_ + (marks_.size() - 1) * kBlockBytes; }

  ReadableFile* const file_;
  // marks_[i] is the CRC from a common origin up to first_mark_ + i * kBlockBytes.
  std::deque<uint32_t> marks_ = {0};
  uint64_t first_mark_ = 0;
  std::vector<char> buffer_;
};

}  // namespace graphtap
