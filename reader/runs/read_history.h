#pragma once

#include <span>
#include <vector>

#include "graphtap/proto/cursor.pb.h"
#include "graphtap/reader/record_file.h"

namespace graphtap {

// A summary, of bounded size, of the records that were read from a file. It tells a file that grew
// from one that was replaced, and finds where the two part.
class ReadHistory {
 public:
  // Nothing before `start` is known.
  explicit ReadHistory(uint64_t start = 0) : start_(start), end_(start) {}
  explicit ReadHistory(const proto::Cursor::File& saved);
  void Save(proto::Cursor::File& saved) const;

  void Add(std::span<const Record> records);

  // Frees the memory that finding a partial match needs.
  void ForgetMarks();

  // Whether the last record still ends as it did. Reads four bytes.
  absl::StatusOr<bool> LastRecordIsThere(RecordFile& file) const;

  // Reads the records again. Returns the part of this history that `file` still holds.
  absl::StatusOr<ReadHistory> Replay(RecordFile& file) const;

  uint64_t end() const { return end_; }
  uint64_t records() const { return records_; }

 private:
  void Add(const Record& record);

  uint64_t start_;
  uint64_t end_;
  uint64_t records_ = 0;
  uint32_t checksum_ = 0;
  uint32_t last_footer_ = 0;
  double last_wall_time_ = 0;

  // The checksum after every `stride_` records. No marks are kept if that is 0.
  std::vector<uint32_t> marks_;
  uint64_t stride_ = 1;
};

}  // namespace graphtap
