#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "graphtap/base/file_system.h"

namespace graphtap {

class RangeChecksums;

// The largest payload that graphtap reads or writes.
inline constexpr uint64_t kMaxRecordBytes = uint64_t{1} << 30;

// A record whose two checksums held.
struct Record {
  uint64_t offset = 0;
  absl::string_view payload;
};

// Bytes that were skipped. Reading goes on after them.
struct Damage {
  uint64_t offset = 0;
  uint64_t length = 0;
  bool too_large = false;  // They are one record of more than kMaxRecordBytes.
};

// There is no further record for now. More may be written later.
struct EndOfData {
  uint64_t truncated_bytes = 0;  // What follows the last record or damage.
  bool in_doubt = false;         // A less patient OnDoubt might get further.
};

// What one read found. Reuse it, and its memory is reused.
struct RecordBatch {
  std::vector<Record> records;   // Adjacent in the file. They point into `buffer`.
  std::optional<Damage> damage;  // Never together with records.
  std::optional<EndOfData> end;  // After the records.
  std::vector<char> buffer;
};

// What to make of bytes that are not a record. In a file that is being written they may yet
// become one: NFS can show zeros for a moment, and a payload can contain what looks like a frame.
enum class OnDoubt {
  kWait,        // Stop there.
  kSkipDamage,  // Skip them if an intact record follows, but wait for a cut-off record.
  kDecide,      // The file is at rest. Also search inside a cut-off record.
};

struct RecordReaderOptions {
  uint64_t offset = 0;
  size_t batch_bytes = size_t{128} << 10;  // A larger record makes a batch of its own.

  // Nothing follows a torn record in this file, so never search inside a record whose length is
  // intact. True of graphtap's segments.
  bool trust_lengths = false;

  // If not, a payload of over 4 MiB is checked in pieces and comes back empty.
  bool load_large_payloads = true;
};

// Reads TFRecords from a file that may be damaged or still growing, in time linear in its size.
// Not thread-safe.
class RecordReader {
 public:
  // `file` must outlive the reader.
  explicit RecordReader(ReadableFile* file, const RecordReaderOptions& options = {});
  ~RecordReader();

  // Replaces the contents of `batch` with what comes next. A cut-off record is not consumed: call
  // again once the file has grown. Only I/O failures are errors.
  absl::Status Read(RecordBatch& batch, OnDoubt on_doubt = OnDoubt::kDecide);

  // Everything before this has been returned.
  uint64_t offset() const { return offset_; }

 private:
  enum class Verdict { kIntact, kBadHeader, kBadPayload, kCutOff, kTooLarge };
  struct Search;

  absl::StatusOr<absl::string_view> Fetch(uint64_t offset, size_t size, RecordBatch& batch);
  void TakeRecords(absl::string_view window, RecordBatch& batch);
  absl::StatusOr<Verdict> Judge(uint64_t offset, absl::string_view window);
  absl::Status ReadIrregular(absl::string_view window, OnDoubt on_doubt, RecordBatch& batch);
  absl::StatusOr<Search> FindNextRecord(RecordBatch& batch);
  void Skip(uint64_t length, RecordBatch& batch);

  ReadableFile* const file_;
  const RecordReaderOptions options_;
  uint64_t offset_;
  size_t window_bytes_;
  uint64_t file_size_ = 0;
  uint64_t suspect_until_ = 0;  // The furthest end that a bad frame has claimed.
  std::unique_ptr<RangeChecksums> checksums_;
};

}  // namespace graphtap
