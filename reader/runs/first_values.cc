#include "reader/runs/first_values.h"

#include "base/status.h"
#include "graphtap/reader/record_file.h"
#include "proto/segment_name.h"
#include "reader/events/event_decoder.h"

namespace graphtap {

std::optional<Kind> FirstValues::operator()(absl::string_view tag) {
  const auto find = [&]() -> std::optional<Kind> {
    const std::optional<size_t> index = summaries_.kinds.IndexOf(tag);
    return index ? std::optional(summaries_.kinds.entries()[*index].value) : std::nullopt;
  };
  if (find()) return find();
  const DirectoryListing listing = ListRun(location_, *files_).value_or(DirectoryListing());
  bool has_segments = false;
  for (const std::string& name : listing.event_files) {
    // graphtap names the plugin on every value, so months of segments need not be read.
    if (SegmentName::Parse(name)) {
      has_segments = true;
      continue;
    }
    const absl::Status status = ReadUntil(tag, name);
    if (!status.ok() || find()) return find();
  }
  return has_segments ? std::optional(Kind::kTensor) : std::nullopt;
}

absl::Status FirstValues::ReadUntil(absl::string_view tag, const std::string& name) {
  ASSIGN_OR_RETURN(const auto file, RecordFile::Open(location_.PathOf(name), *files_));
  uint64_t& offset = offsets_[name];
  file->Seek(offset);
  Batch batch;
  batch.file = name;
  while (!batch.records.end && !summaries_.kinds.IndexOf(tag)) {
    batch.Clear();
    RETURN_IF_ERROR(file->Read(batch.records));
    DecodeRecords(summaries_, batch);
    offset = file->offset();
  }
  return absl::OkStatus();
}

}  // namespace graphtap
