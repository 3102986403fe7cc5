#include "dashboard/log_counters.h"

#include <set>

#include "proto/frame.h"

namespace graphtap {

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
  if (batch.totals != nullptr) {
    if (counted == 0) run.records.Merge(batch.totals->counts);
    read_bytes_ += batch.totals->record_bytes;
    counted = std::max(counted, batch.totals->record_bytes);
  }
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

bool LogCounters::HasCountedPartOf(const std::string& file, uint64_t bytes) const {
  const auto counted = counted_bytes_.find(file);
  return counted != counted_bytes_.end() && counted->second > 0 && counted->second < bytes;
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
