#pragma once

#include <span>
#include <vector>

#include "graphtap/proto/cursor.pb.h"
#include "graphtap/reader/record_file.h"

namespace graphtap {

// A summary, of bounded size, of the records that were read from a file. It tells a file that grew
// from one that was replaced, and finds where the two differ.
class ReadHistory {
 public:
  // How a file compares with what was read.
  enum class Match : uint8_t {
    kAll,      // It holds all of it, and maybe more.
    kPrefix,   // It holds a start of it and nothing else, like a copy that is still being made.
    kDiffers,  // It holds something else.
  };
  struct Comparison;

  // Nothing before `start` is known.
  explicit ReadHistory(uint64_t start = 0) : start_(start), end_(start) {}
  explicit ReadHistory(const proto::Cursor::File& saved);
  void Save(proto::Cursor::File& saved) const;

  void Add(std::span<const Record> records);

  // Keeps only a few marks, for a file that is not expected to change.
  void Shrink();

  // Returns whether the last record still ends as it did. This reads only four bytes.
  absl::StatusOr<bool> LastRecordIsThere(RecordFile& file) const;

  // Compares the file with the history, by reading the records again.
  absl::StatusOr<Comparison> Compare(RecordFile& file) const;

  uint64_t end() const { return end_; }
  uint64_t records() const { return records_; }

 private:
  // The checksum after that many records.
  struct Mark {
    uint64_t records;
    uint32_t checksum;
  };

  void Count(const Record& record);
  void NoteLast(const Record& record);
  std::vector<Mark> FewMarks() const;
  absl::StatusOr<ReadHistory> Replay(RecordFile& file, uint64_t count, const auto& on_record) const;

  uint64_t start_;
  uint64_t end_;
  uint64_t records_ = 0;
  uint32_t checksum_ = 0;
  uint32_t last_footer_ = 0;
  double last_wall_time_ = 0;
  std::vector<Mark> marks_;
  uint64_t stride_ = 1;  // Records from one new mark to the next.
};

struct ReadHistory::Comparison {
  Match match;
  ReadHistory common;  // The records that the file and the history share.
};

}  // namespace graphtap
