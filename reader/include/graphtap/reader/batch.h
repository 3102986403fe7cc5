#pragma once

#include <forward_list>
#include <string>
#include <vector>

#include "graphtap/proto/record_reader.h"
#include "graphtap/reader/value.h"

namespace graphtap {

// Something about the files that a user should hear. Reading goes on.
struct Notice {
  enum class Type : uint8_t {
    kDamage,      // The bytes are no records, and were skipped.
    kNotAnEvent,  // The records are intact, but hold something else.
    kTooLarge,    // The record is over kMaxRecordBytes.
    kNewerFormat,
    kChanged,     // A finished file has another size. New records in it are read.
    kReplaced,    // The file no longer holds what was read. Reading resumes at `offset`.
    kGap,         // Data was deleted before it could be read.
    kUnreadable,  // A follower tries again.
  };

  // "FILE: message".
  std::string ToString() const;

  Type type;
  std::string file;  // Or directory, relative to the path that is being read.
  uint64_t offset = 0;
  uint64_t length = 0;
  std::string message;
};

// A stretch of one file. Reuse it, and its memory is reused. Its notices come before its values.
struct Batch {
  Batch() = default;  // A copy would point into the original.
  Batch(Batch&&) = default;
  Batch& operator=(Batch&&) = default;

  void Clear();

  std::string run;   // The directory, relative to the path that is being read; "." for that itself.
  std::string file;  // Relative to the same.
  std::vector<Value> values;
  std::vector<Notice> notices;

  // What the values point into.
  RecordBatch records;
  std::forward_list<std::string> strings;
};

}  // namespace graphtap
