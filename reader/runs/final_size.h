#pragma once

#include <optional>

#include "graphtap/proto/cursor.pb.h"
#include "graphtap/reader/batch.h"

namespace graphtap {

// The size that a finished file should keep for good, once that is known.
class FinalSize {
 public:
  FinalSize() = default;
  explicit FinalSize(const proto::Cursor::File& saved);
  void Save(proto::Cursor::File& saved) const;

  void Set(uint64_t bytes) { bytes_ = bytes; }
  const std::optional<uint64_t>& bytes() const { return bytes_; }

  // Adds a notice to `batch` if the file has another size. It does so only once, because with two
  // writers in a run every append would be such a change.
  void Check(uint64_t size, Batch& batch);

 private:
  std::optional<uint64_t> bytes_;
  bool change_was_reported_ = false;
};

}  // namespace graphtap
