#include "base/status.h"
#include "cli/commands.h"
#include "cli/logs/baseline_file.h"
#include "cli/logs/filter_flags.h"
#include "cli/logs/log_files.h"
#include "cli/logs/reporter.h"
#include "present/drift_report.h"
#include "present/json.h"
#include "program/streams.h"

namespace graphtap {
namespace {

constexpr absl::string_view kWhyNoProfile =
    "; a job that serves or streams records one every profile_every (by default 10m) and when it "
    "stops, once it has had 20 rows";

std::optional<TimeRange> RangeOf(const Filter& filter) {
  if (std::isinf(filter.min_wall_time) && std::isinf(filter.max_wall_time)) return std::nullopt;
  return TimeRange{filter.min_wall_time, filter.max_wall_time};
}

class Drift final : public Command {
 public:
  Help Describe() const override {
    return {"drift", "Rank the inputs, outputs and inner tensors whose values have moved.",
            "graphtap drift logs --since 1h\n"
            "graphtap drift s3://bucket/logs --since 1d --baseline-since 30d --baseline-until 23d\n"
            "graphtap drift logs --since 7d --save good-week.baseline\n"
            "graphtap drift logs --since 1h --baseline good-week.baseline --check"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", path_, kPathHelp);
    DeclareFilterFlags(flags, {"since", "until", "run"}, options_.filter);
    for (const char* const end : {"since", "until"}) {
      const FilterKey& key = FindFilterKey(end);
      flags.Parsed(
          absl::StrCat("--baseline-", end), key.hint,
          [this, &key](const std::string& text) { return key.add(text, baseline_times_); },
          absl::StrCat("Like --", end, ", for the baseline. By default that is the week before"));
    }
    flags.Option("--baseline", "PATH", baseline_path_, "A saved baseline, or another log");
    flags.Option("--save", "FILE", saved_path_,
                 "Compare nothing, and save the windows as a baseline in this new file");
    flags.Option("--tensor", "GLOB", query_.tensors, "Only this TENSOR or TENSOR:COLUMN");
    flags.Option("--ignore", "GLOB", query_.ignored, "Not this one, such as a timestamp");
    flags.Parsed(
        "--version", "N,...",
        [this](const std::string& text) {
          return FindFilterKey("version").add(text, options_.filter);
        },
        "Only the recent windows of this version of the model");
    flags.Parsed("--min-distance", "SHARE", query_.min_distance, ParseShare,
                 "The least distance that counts as drift, however many rows there are (0.1)");
    flags.Count("-n,--top", max_shown_, 1, INT32_MAX, "Show the distributions of N columns (10)");
    flags.Choice("--format", format_, {"text", "json"}, "How to print the report (text)");
    flags.Switch("--check", check_, "Fail if anything has drifted");
    for (const char* const name : {"--baseline", "--save"}) flags.RefuseEmpty(name);
    flags.Exclude("--save", "--check");
  }

  absl::Status Run() override {
    const auto notify = [this](const Notice& notice) { reporter_.Report(notice); };
    const ProfileSource source = ProfilesOfLog(path_, options_, notify);
    query_.now = ToWallTime(SystemClock().Now());
    query_.recent = RangeOf(options_.filter);
    query_.baseline = RangeOf(baseline_times_);
    query_.versions = options_.filter.versions;
    if (!saved_path_.empty()) return Save(source);
    if (!baseline_path_.empty()) {
      query_.baseline_source = ProfilesOfLog(baseline_path_, LogReadOptions(), notify);
    } else if (query_.recent && std::isinf(query_.recent->since)) {
      return WrongUsage("--until needs --since.");
    }
    ASSIGN_OR_RETURN(const DriftReport report, FindDrift(source, query_));
    RETURN_IF_ERROR(CheckCompared(report));
    RETURN_IF_ERROR(
        WriteOutput(format_ == "json" ? ToJson(report) : DescribeDrift(report, max_shown_)));
    const auto drifted = std::ranges::count_if(report.columns, &ColumnDrift::has_drifted);
    if (!check_ || drifted == 0) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(drifted, " column(s) have drifted"));
  }

 private:
  // With nothing to compare, a verdict of no drift would be false comfort.
  absl::Status CheckCompared(const DriftReport& report) const {
    if (!report.columns.empty()) return absl::OkStatus();
    if (std::ranges::none_of(report.jobs, &JobDrift::recent_windows))
      return absl::NotFoundError(
          absl::StrCat(path_, " has no profile of that time", kWhyNoProfile));
    if (std::ranges::none_of(report.jobs, &JobDrift::baseline_windows)) {
      return absl::NotFoundError(
          baseline_path_.empty()
              ? "the baseline has no profile of the same job; give a later --since, or --baseline"
              : baseline_path_ + " has no profile of the same job, or is cut off");
    }
    return absl::NotFoundError("the two have no tensor in common, of those that were asked for");
  }

  absl::Status Save(const ProfileSource& source) const {
    ASSIGN_OR_RETURN(const std::vector<std::string> profiles,
                     MergeProfiles(source, query_.recent.value_or(TimeRange())));
    if (profiles.empty())
      return absl::NotFoundError(
          absl::StrCat(path_, " has no profile of that time", kWhyNoProfile));
    RETURN_IF_ERROR(WriteBaselineFile(saved_path_, profiles));
    return Say(absl::StrCat("wrote ", saved_path_, ", a baseline of ", profiles.size(), " job(s)"));
  }

  std::string ToJson(const DriftReport& report) const {
    std::string out;
    Json json(&out);
    json.Object([&] { AddDriftReport(report, max_shown_, json); });
    return out + "\n";
  }

  std::string path_;
  ReadOptions options_ = LogReadOptions();
  Filter baseline_times_;
  DriftQuery query_;
  std::string baseline_path_;
  std::string saved_path_;
  int64_t max_shown_ = 10;
  std::string format_ = "text";
  bool check_ = false;
  Reporter reporter_;
};

}  // namespace

std::unique_ptr<Command> DriftCommand() { return std::make_unique<Drift>(); }

}  // namespace graphtap
