#pragma once

#include <forward_list>
#include <memory>
#include <string>
#include <vector>

#include "graphtap/proto/record_reader.h"
#include "graphtap/reader/request_counts.h"
#include "graphtap/reader/value.h"

namespace graphtap {

// Something about the files that a user should be told. Reading goes on.
struct Notice {
  enum class Type : uint8_t {
    kDamage,      // The bytes are not records, and were skipped.
    kNotAnEvent,  // The records are intact, but hold something else.
    kTooLarge,    // The record is over kMaxRecordBytes.
    kNewerFormat,
    kChanged,     // A finished file has another size. New records in it are read.
    kReplaced,    // The file no longer holds what was read. Reading resumes at `offset`.
    kGap,         // Data was deleted before it could be read.
    kUnreadable,  // A follower tries again.
  };

  // Returns "FILE: message".
  std::string ToString() const;

  Type type;
  std::string file;  // Or directory, relative to the path that is being read.
  uint64_t offset = 0;
  uint64_t length = 0;
  std::string message;
};

struct FileDetail;

// What the values of a whole file add up to, as its summary has it.
struct FileTotals {
  uint64_t record_bytes = 0;  // Where its last record ends.
  RecordCounts counts;
  std::shared_ptr<const FileDetail> detail;  // For LogIndex and CountTags().
};

// What was read from one part of one file. Reusing a batch reuses its memory. Report its notices
// before its values.
struct Batch {
  // A batch cannot be copied, because the values of the copy would point into the original.
  Batch() = default;
  Batch(Batch&&) = default;
  Batch& operator=(Batch&&) = default;

  void Clear();

  std::string run;   // The directory, relative to the path that is being read; "." for that itself.
  std::string file;  // Relative to the same.
  std::vector<Value> values;
  std::vector<Notice> notices;

  // If ReadOptions::takes_totals asked for it, this stands for all the values of the file.
  std::shared_ptr<const FileTotals> totals;

  // What the values point into.
  RecordBatch records;
  std::forward_list<std::string> strings;
};

// Appends a copy of `value` to `batch`. The copy stays valid after its own batch has been reused.
void CopyValue(const Value& value, Batch& batch);

}  // namespace graphtap
