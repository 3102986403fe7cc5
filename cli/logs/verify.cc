#include "cli/logs/verify.h"

#include <atomic>
#include <thread>

#include "base/status.h"
#include "cli/logs/log_files.h"
#include "cli/logs/pipeline.h"

namespace graphtap {
namespace {

constexpr size_t kMaxListedRanges = 100'000;

absl::Status Check(Verdict& verdict, RecordBatch& batch, Reporter& reporter) {
  auto opened = RecordFile::Open(verdict.file.path, LogFiles());
  if (absl::IsNotFound(opened.status())) return absl::OkStatus();  // Retention got there first.
  ASSIGN_OR_RETURN(const std::unique_ptr<RecordFile> file, std::move(opened));
  file->SkipLargePayloads();
  do {
    const uint64_t start = file->offset();
    RETURN_IF_ERROR(file->Read(batch));
    reporter.Advance(file->offset() - start);
    verdict.records += batch.records.size();
    if (batch.damage) {
      if (verdict.damaged_ranges++ < kMaxListedRanges) verdict.damaged.push_back(*batch.damage);
      verdict.damaged_bytes += batch.damage->length;
    }
  } while (!batch.end);
  verdict.truncated_bytes = batch.end->truncated_bytes;
  return absl::OkStatus();
}

void CheckAll(std::vector<Verdict>& verdicts, Reporter& reporter) {
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> workers(std::min(WorkerCount(), verdicts.size()));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      RecordBatch batch;
      for (size_t i = next++; i < verdicts.size(); i = next++) {
        Verdict& verdict = verdicts[i];
        if (verdict.error.empty())
          verdict.error = std::string(Check(verdict, batch, reporter).message());
      }
    });
  }
}

}  // namespace

absl::StatusOr<std::vector<Verdict>> VerifyLogs(std::span<const std::string> paths) {
  std::vector<Verdict> verdicts;
  Reporter reporter;  // Only for progress.
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const LogListing listing, ListLog(path, {.files = &LogFiles()}));
    reporter.Expect(listing.runs);
    for (const Notice& notice : listing.notices) {
      verdicts.push_back({.file = {.relative_path = notice.file}, .error = notice.message});
    }
    for (const LogRun& run : listing.runs) {
      for (const LogFile& file : run.files) {
        verdicts.push_back({file});
        if (paths.size() > 1) verdicts.back().file.relative_path = file.path;
      }
    }
  }
  CheckAll(verdicts, reporter);
  return verdicts;
}

}  // namespace graphtap
