#include <filesystem>

#include "base/status.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/logs/log_files.h"
#include "cli/logs/pipeline.h"
#include "graphtap/reader/summaries.h"

namespace graphtap {
namespace {

// A summary holds a few of its file's ids and texts, so the cache is for its owner alone.
void MakeCachePrivate(const std::string& cache) {
  std::error_code ignored;  // If the cache is needed, writing to it reports the error.
  std::filesystem::create_directories(cache, ignored);
  std::filesystem::permissions(cache, std::filesystem::perms::owner_all, ignored);
}

class Index final : public Command {
 public:
  Help Describe() const override {
    return {"index", "Make the summaries that a log lacks, so that searching it is quick.",
            "graphtap index logs\ngraphtap index my_training_logs"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", path_, kPathHelp);
    flags.Option("--run", "GLOB", read_.filter.runs, "Only these runs");
  }

  absl::Status Run() override {
    ASSIGN_OR_RETURN(const LogListing listing, ListLog(path_, read_));
    reporter_.Expect(listing.runs);
    reporter_.Report(listing.notices);
    const std::string& cache = read_.summaries.cache;
    size_t strays = 0;
    if (cache.empty()) {
      Warn("only graphtap's own segments get summaries, since HOME and GRAPHTAP_CACHE are not set");
    } else {
      MakeCachePrivate(cache);
      strays += RemoveStraySummariesFromCache(cache);
    }
    for (const LogRun& run : listing.runs) {
      if (!IsStoreUrl(path_) && !run.files.empty())
        strays += RemoveStraySummaries(std::filesystem::path(run.files[0].path).parent_path());
    }
    SummarizeRuns(listing.runs, {.cache = cache, .files = read_.files}, WorkerCount(),
                  [this](const LogFile& file, const auto& result) { Count(file, result); });
    failure_.Update(reporter_.Finish());

    RETURN_IF_ERROR(Say(absl::StrCat("made ", made_, " summary file(s) and kept ", kept_, ": ",
                                     FormatBytes(summary_bytes_), " for ",
                                     FormatBytes(summarized_bytes_), " of records")));
    if (in_cache_ > 0) RETURN_IF_ERROR(Say(absl::StrCat(in_cache_, " of them are in ", cache)));
    if (strays > 0) RETURN_IF_ERROR(Say(absl::StrCat("removed ", strays, " whose files are gone")));
    return failure_;
  }

 private:
  // A failure does not stop the other files. Run() returns the first, and the rest are printed.
  void Count(const LogFile& file, const absl::StatusOr<SummaryResult>& result) {
    reporter_.Advance(file.bytes);
    const absl::Status& status = result.status();
    // The file is growing or has gone, or a daemon is making its summary.
    const bool is_passing = absl::IsAborted(status) || absl::IsNotFound(status) ||
                            (absl::IsUnavailable(status) && !IsStoreUrl(path_));
    if (is_passing || (!status.ok() && !failure_.ok())) Warn(status.message());
    if (!is_passing) failure_.Update(status);
    if (!status.ok() || result->state == SummaryResult::State::kNotNeeded) return;
    ++(result->state == SummaryResult::State::kMade ? made_ : kept_);
    if (result->is_in_cache) ++in_cache_;
    summary_bytes_ += result->bytes;
    summarized_bytes_ += file.bytes;
  }

  std::string path_;
  ReadOptions read_ = LogReadOptions();
  Reporter reporter_;
  absl::Status failure_;
  uint64_t made_ = 0;
  uint64_t kept_ = 0;
  uint64_t in_cache_ = 0;
  uint64_t summary_bytes_ = 0;
  uint64_t summarized_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Command> IndexCommand() { return std::make_unique<Index>(); }

}  // namespace graphtap
