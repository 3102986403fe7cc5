// Makes the summaries with which readers skip what they do not need. Reading needs none of this:
// readers find summaries by themselves, and give the same answers without them.
#pragma once

#include <functional>
#include <span>
#include <string>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "graphtap/reader/queries.h"

namespace graphtap {

// A file that fits in one block of a disk is as quick to read as its summary would be.
inline constexpr uint64_t kMinSummarizedBytes = 4097;

struct SummarizeOptions {
  // For the summaries of other writers' files, and of segments beside which nothing can be written.
  // Without a cache, the former get none and the latter are an error.
  std::string cache;

  // If this is set, it is called to do the writing of a summary of that size.
  std::function<absl::Status(uint64_t bytes, absl::FunctionRef<absl::Status()> write)> around_write;

  // If this is set and returns true, the work ends with CANCELLED.
  std::function<bool()> is_cancelled;

  FileSystem* files = &LocalFileSystem();
};

struct SummaryResult {
  enum class State : uint8_t {
    kMade,
    kWasThere,
    kNotNeeded,  // The file is small, or is compressed in a way that allows no skipping.
  };

  State state = State::kNotNeeded;
  uint64_t bytes = 0;  // Of the summary.
  bool is_in_cache = false;
};

// Gives a file a summary, unless it has one that fits it and is intact. Thread-safe.
absl::StatusOr<SummaryResult> SummarizeFile(const std::string& path,
                                            const SummarizeOptions& options = {});

// Calls SummarizeFile() for all the files of `runs` but graphtap's live segments, on that many
// threads. `on_file` gets each result, on one thread at a time.
void SummarizeRuns(
    std::span<const LogRun> runs, const SummarizeOptions& options, size_t threads,
    absl::FunctionRef<void(const LogFile&, const absl::StatusOr<SummaryResult>&)> on_file);

// The same on one thread, for the log at `path`. Returns the first error.
absl::Status SummarizeLog(const std::string& path, const SummarizeOptions& options = {});

// A summary holds a few ids and texts, so it should not outlast its file. These remove those whose
// files are gone, from a run's directory and from a cache, and return how many.
size_t RemoveStraySummaries(const std::string& directory, FileSystem& files = LocalFileSystem());
size_t RemoveStraySummariesFromCache(const std::string& cache,
                                     FileSystem& files = LocalFileSystem());

}  // namespace graphtap
