#include "dashboard/log_counters.h"

#include <set>

#include "graphtap/reader/contents.h"
#include "proto/frame.h"

namespace graphtap {

void RecordCounts::Add(const Value& value) {
  ++values;
  if (value.encoding != Value::Encoding::kTypedRecord) return;
  if (value.kind == Kind::kPrint) ++prints;
  if (value.kind == Kind::kAssert) ++asserts;
  if (value.kind == Kind::kNumerics) ++numerics;
  if (value.kind == Kind::kOther && value.tag == "error") ++errors;
  dropped += value.dropped;
  if (value.kind != Kind::kRequest) return;
  const RequestOutcome request = DecodeRequestOutcome(value).value_or(RequestOutcome());
  ++requests[request.http_status];
  if (request.run_seconds == 0) return;  // The request was refused before it ran.
  queue_times.Add(request.queue_seconds);
  run_times.Add(request.run_seconds);
}

void LogCounters::Add(const Batch& batch) {
  if (batch.file.empty()) return;
  Run& run = runs_[batch.run];
  for (const Notice& notice : batch.notices) {
    if (notice.type == Notice::Type::kReplaced) counted_bytes_[notice.file] = notice.offset;
    if (notice.type != Notice::Type::kDamage && notice.type != Notice::Type::kTooLarge) continue;
    if (notice.offset >= counted_bytes_[notice.file]) run.damaged_bytes += notice.length;
  }
  uint64_t& counted = counted_bytes_[batch.file];
  if (counted == 0) ++file_count_;
  for (const Value& value : batch.values) {
    if (value.offset >= counted) run.records.Add(value);
  }
  for (const Record& record : batch.records.records) {
    read_bytes_ += record.payload.size() + kFrameOverheadBytes;
    counted = std::max(counted, record.offset + record.payload.size() + kFrameOverheadBytes);
  }
  if (const std::optional<Damage>& damage = batch.records.damage)
    counted = std::max(counted, damage->offset + damage->length);
}

void LogCounters::Reconcile(const LogListing& listing) {
  if (!listing.notices.empty()) return;  // What could not be listed may still be there.
  std::set<absl::string_view> runs;
  std::set<absl::string_view> files;
  for (const LogRun& run : listing.runs) {
    runs.insert(run.name);
    for (const LogFile& file : run.files) files.insert(file.relative_path);
  }
  std::erase_if(runs_, [&](const auto& entry) { return !runs.contains(entry.first); });
  std::erase_if(counted_bytes_, [&](const auto& entry) { return !files.contains(entry.first); });
}

}  // namespace graphtap
