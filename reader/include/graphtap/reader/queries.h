// Questions about a log as it stands. They take the same paths as LogReader.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "graphtap/reader/log_reader.h"

namespace graphtap {

struct LogFile {
  std::string name;
  std::string relative_path;  // As Batch::file.
  std::string path;           // The path to open it by.
  uint64_t bytes = 0;

  // An archived segment keeps its name, paths and size above.
  std::string archive_path;  // Relative; empty if it is not archived.
  uint64_t disk_bytes = 0;

  // The size that the manifest gives the file. If it has no entry there but has a successor, this
  // is its present size.
  std::optional<uint64_t> finalized_bytes;

  bool is_wanted = true;  // False if the manifest shows that nothing in it passes the filter.
};

struct LogRun {
  std::string name;
  std::string root;  // The path that it was listed under.
  std::vector<LogFile> files;
};

struct LogListing {
  std::vector<LogRun> runs;  // Those with files, in name order.
  std::vector<Notice> notices;
};

// Lists the runs that pass the filter. Reads no segment. NOT_FOUND says what was looked for.
absl::StatusOr<LogListing> ListLog(const std::string& path, const ReadOptions& options = {});

struct LastValues {
  std::vector<Batch> batches;  // One value in each, oldest first.
  std::vector<Notice> notices;
  std::string cursor;  // Just after all that the log held.
};

inline constexpr size_t kMaxLastValues = 1'000'000;

// Returns the last `count` values that pass the filter, by wall time across runs. Reads each run
// backwards, and only as far as it must.
absl::StatusOr<LastValues> ReadLast(const std::string& path, size_t count,
                                    const ReadOptions& options = {});

// Reads one run, without those under it. An error from `visit` ends that, and is returned.
absl::Status ReadRun(const LogRun& run, const ReadOptions& options,
                     absl::FunctionRef<absl::Status(const Batch&)> visit);

// The same for only the files that `run` lists, which may be a few of those that it has. It needs
// the run's name, and each file's name and path.
absl::Status ReadListedFiles(const LogRun& run, const ReadOptions& options,
                             absl::FunctionRef<absl::Status(const Batch&)> visit);

// Returns false if the manifest or the file's summary shows that nothing in it passes the filter.
bool MayHaveMatches(const LogRun& run, const LogFile& file, const ReadOptions& options);

// Reads runs side by side, always taking the value with the earliest wall time. Each run keeps
// its own order. `visit` gets a batch for its run and file, and returns false to stop.
absl::Status ReadByTime(std::span<const LogRun> runs, const ReadOptions& options,
                        absl::FunctionRef<bool(const Batch&, const Value&)> visit,
                        absl::FunctionRef<void(const Notice&)> notify);

}  // namespace graphtap
