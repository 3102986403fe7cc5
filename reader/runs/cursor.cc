#include "reader/runs/cursor.h"

#include <map>

#include "base/status.h"
#include "proto/frame.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

constexpr uint32_t kCursorFormatVersion = 1;

// Consumes the record at the start of `bytes`, if that is intact.
bool ConsumeRecord(absl::string_view& bytes, proto::Cursor& record) {
  if (bytes.size() < kFrameOverheadBytes) return false;
  const std::optional<uint64_t> length = CheckedLength(bytes.data());
  if (!length || *length > bytes.size() - kFrameOverheadBytes || !PayloadIsIntact(bytes.data()) ||
      !ParseMessage(PayloadOf(bytes.data()), record)) {
    return false;
  }
  bytes.remove_prefix(*length + kFrameOverheadBytes);
  return record.format_version() != 0;
}

// The position that a cursor's records add up to.
class Position {
 public:
  void Apply(proto::Cursor& record) {
    if (!record.is_update()) runs_.clear();
    for (proto::Cursor::Run& changed : *record.mutable_runs()) {
      Run& run = runs_[changed.name()];
      run.rest.set_has_unread_past(changed.has_unread_past());
      run.rest.mutable_tags()->MergeFrom(changed.tags());
      for (const std::string& name : changed.forgotten_files()) run.files.erase(name);
      for (proto::Cursor::File& file : *changed.mutable_files()) run.files[file.name()].Swap(&file);
    }
  }

  proto::Cursor Take() {
    proto::Cursor cursor;
    for (auto& [name, run] : runs_) {
      proto::Cursor::Run& whole = *cursor.add_runs();
      whole = std::move(run.rest);
      whole.set_name(name);
      for (auto& [file_name, file] : run.files) *whole.add_files() = std::move(file);
    }
    return cursor;
  }

 private:
  struct Run {
    proto::Cursor::Run rest;
    std::map<std::string, proto::Cursor::File> files;
  };

  std::map<std::string, Run> runs_;
};

}  // namespace

std::string EncodeCursor(proto::Cursor cursor) {
  cursor.set_format_version(kCursorFormatVersion);
  return Frame(cursor.SerializeAsString());
}

absl::StatusOr<proto::Cursor> DecodeCursor(absl::string_view bytes) {
  if (bytes.empty()) return proto::Cursor();
  proto::Cursor record;
  if (!ConsumeRecord(bytes, record) || record.is_update())
    return absl::DataLossError("the cursor is damaged, or is not a cursor");
  Position position;
  do {
    if (record.format_version() > kCursorFormatVersion) {
      return absl::UnimplementedError(
          absl::StrCat("the cursor has format version ", record.format_version(),
                       ", and this graphtap knows up to ", kCursorFormatVersion));
    }
    position.Apply(record);
  } while (ConsumeRecord(bytes, record));
  return position.Take();
}

}  // namespace graphtap
