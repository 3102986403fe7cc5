#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "graphtap/base/file_system.h"

namespace graphtap {

// Gives the CRC32C of ranges of a file, reading each byte about once however many ranges overlap.
// Without it, searching a file of many headers that claim long payloads would take quadratic time.
class RangeChecksums {
 public:
  static constexpr size_t kBlockBytes = 1024;

  explicit RangeChecksums(ReadableFile* file) : file_(file) {}

  // Returns the CRC32C of the bytes from `begin` up to `end`, or nothing if the file ends before
  // `end`. Calls are cheapest when `begin` never decreases.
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
