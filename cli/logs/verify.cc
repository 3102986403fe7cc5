#include "cli/logs/verify.h"

#include <atomic>
#include <thread>

#include "base/status.h"
#include "cli/logs/log_files.h"
#include "cli/logs/pipeline.h"

namespace graphtap {
namespace {

constexpr size_t kMaxListedRanges = 100'000;

absl::Status Check(FileCheck& check, RecordBatch& batch, Reporter& reporter) {
  auto opened = RecordFile::Open(check.file.path, LogFiles());
  if (absl::IsNotFound(opened.status())) return absl::OkStatus();  // Retention has deleted it.
  ASSIGN_OR_RETURN(const std::unique_ptr<RecordFile> file, std::move(opened));
  file->SkipLargePayloads();
  do {
    const uint64_t start = file->offset();
    RETURN_IF_ERROR(file->Read(batch));
    reporter.Advance(file->offset() - start);
    check.records += batch.records.size();
    if (batch.damage) {
      if (check.damaged.size() < kMaxListedRanges) check.damaged.push_back(*batch.damage);
      ++check.damaged_ranges;
      check.damaged_bytes += batch.damage->length;
    }
  } while (!batch.end);
  check.truncated_bytes = batch.end->truncated_bytes;
  return absl::OkStatus();
}

void CheckAll(std::vector<FileCheck>& checks, Reporter& reporter) {
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> workers(std::min(WorkerCount(), checks.size()));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      RecordBatch batch;
      for (size_t i = next++; i < checks.size(); i = next++) {
        FileCheck& check = checks[i];
        if (check.error.empty()) check.error = std::string(Check(check, batch, reporter).message());
      }
    });
  }
}

}  // namespace

absl::StatusOr<std::vector<FileCheck>> VerifyLogs(std::span<const std::string> paths) {
  std::vector<FileCheck> checks;
  Reporter reporter;  // Only for progress.
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const LogListing listing, ListLog(path, {.files = &LogFiles()}));
    reporter.Expect(listing.runs);
    for (const Notice& notice : listing.notices) {
      checks.push_back({.file = {.relative_path = notice.file}, .error = notice.message});
    }
    for (const LogRun& run : listing.runs) {
      for (const LogFile& file : run.files) {
        checks.push_back({file});
        if (paths.size() > 1) checks.back().file.relative_path = file.path;
      }
    }
  }
  CheckAll(checks, reporter);
  return checks;
}

}  // namespace graphtap
