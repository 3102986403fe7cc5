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
  bool too_large = false;  // The bytes are one record of more than kMaxRecordBytes.
};

// There is no further record for now. More may be written later.
struct EndOfData {
  uint64_t truncated_bytes = 0;  // How many bytes follow the last record or damage.
  bool in_doubt = false;         // A read with OnDoubt::kDecide might get further.
};

// What one read found. Pass the same batch to each read, to reuse its memory.
struct RecordBatch {
  std::vector<Record> records;   // Adjacent in the file. They point into `buffer`.
  std::optional<Damage> damage;  // A batch with damage has no records.
  std::optional<EndOfData> end;  // Set if no data follows the records.
  std::vector<char> buffer;
};

// What to do with bytes that are not a record. In a file that is being written they may yet
// become one: NFS can show zeros for a moment, and a payload can contain what looks like a frame.
enum class OnDoubt {
  kWait,        // Stop before them.
  kSkipDamage,  // Skip them if an intact record follows, but wait for a cut-off record.
  kDecide,      // Assume that the file is finished, and also search inside a cut-off record.
};

struct RecordReaderOptions {
  uint64_t offset = 0;
  size_t batch_bytes = size_t{128} << 10;  // A larger record makes a batch of its own.

  // Set this if nothing ever follows a torn record in the file, as in graphtap's own segments. The
  // reader then never searches inside a record whose length is intact.
  bool trust_lengths = false;

  // If false, a payload of over 4 MiB is checked in pieces and comes back empty.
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

  // Returns the offset of the next read. Everything before it has been returned.
  uint64_t offset() const { return offset_; }

 private:
  enum class FrameState { kIntact, kBadHeader, kBadPayload, kCutOff, kTooLarge };
  struct SearchResult;

  absl::StatusOr<absl::string_view> Fetch(uint64_t offset, size_t size, RecordBatch& batch);
  void TakeRecords(absl::string_view window, RecordBatch& batch);
  absl::StatusOr<FrameState> CheckFrame(uint64_t offset, absl::string_view window);
  absl::Status ReadIrregularFrame(absl::string_view window, OnDoubt on_doubt, RecordBatch& batch);
  absl::StatusOr<SearchResult> FindNextRecord(RecordBatch& batch);
  void Skip(uint64_t length, RecordBatch& batch);

  ReadableFile* const file_;
  const RecordReaderOptions options_;
  uint64_t offset_;
  size_t window_bytes_;
  uint64_t file_size_ = 0;
  uint64_t suspect_until_ = 0;  // The furthest end of a frame whose payload was bad.
  std::unique_ptr<RangeChecksums> checksums_;
};

}  // namespace graphtap
