#include "base/status.h"
#include "cli/commands.h"
#include "cli/logs/filter_flags.h"
#include "cli/logs/log_files.h"
#include "cli/models/headings.h"
#include "cli/models/model_path.h"
#include "cli/models/model_run.h"
#include "cli/models/replay/bundle.h"
#include "cli/models/replay/replay.h"
#include "cli/models/watch_flags.h"
#include "present/drift_report.h"
#include "present/json.h"
#include "program/streams.h"
#include "recorder/comparison/comparison.h"

namespace graphtap {
namespace {

class Replay final : public Command {
 public:
  Help Describe() const override {
    return {kReplayHeading.name, kReplayHeading.summary,
            "graphtap replay logs --request 5f0c1e9a2b7d4c13-42\n"
            "graphtap replay logs --request order-17 --bundle case && graphtap replay case\n"
            "graphtap replay logs/watch --step 1234 --tap '*/Relu' --check-numerics record\n"
            "graphtap replay logs --request order-17 --against models/scorer/8 --check\n"
            "graphtap replay logs --since 1d --against models/scorer/8 --rtol 0.01 --check"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", path_, absl::StrCat(kPathHelp, "; or a bundle"));
    flags.Option("--request", "ID", request_, "The request to run again");
    flags.Count("--step", step_, 0, std::numeric_limits<int64_t>::max(), "Or the step");
    flags.Exclude("--request", "--step");
    flags.Option("--model", "MODEL", model_, "Where the recorded model is, if it has moved");
    flags.Option("--bundle", "DIR", bundle_,
                 "Write the step, with its part of the model, as a case for another machine");
    flags.Option(
        "--against", "MODEL", against_,
        "Run another version too, and name the first tensor that differs. With no --request or "
        "--step, this runs all the requests that pass the filters");
    flags.Switch("--check", check_, "Fail if that version's outputs differ, or it ends otherwise");
    DeclareComparison(flags);

    flags.Choice("--device", device_, {"cpu", "gpu", "auto"}, "Where to run (cpu)");
    flags.Option("--allow", "DIR", allowed_, "Let the graph use files there");
    flags.Option("-o,--out", "DIR", out_, "Write the k-th fetch to DIR/k.npy");
    watch_.Declare(flags);
  }

  absl::Status Run() override {
    if (check_ && against_.empty()) return WrongUsage("--check needs a model for --against.");
    if (!precision_.empty() && against_.empty())
      return WrongUsage("--precision needs a model for --against.");
    if (precision_ == "bfloat16" && !tolerance_.relative)
      tolerance_.relative = Tolerance::kFor16Bits;
    const bool is_one_step = !request_.empty() || step_ >= 0 || IsBundle(path_);
    if (!is_one_step && !against_.empty()) return RunTraffic();
    if (options_.filter != Filter() || format_ != "text" || max_differing_ > 0 ||
        max_latency_ratio_)
      return WrongUsage(
          "Filters, --format and the --max flags are for --against on many requests.");
    ASSIGN_OR_RETURN(RecordedStep recorded, FindStep());
    ASSIGN_OR_RETURN(ModelSpec spec, SpecOf(recorded.box));
    if (!model_.empty()) spec.path = ResolveModelPath(model_, recorded.box.fingerprint());
    if (!bundle_.empty()) {
      // What runs is then the bundle, which shows that it is whole.
      spec.session.writable_directories = allowed_;
      RETURN_IF_ERROR(WriteBundle(recorded, spec, bundle_));
      RETURN_IF_ERROR(
          Say("wrote " + bundle_ + ", which holds the step's feeds and the model's weights"));
      ASSIGN_OR_RETURN(recorded, ReadBundle(bundle_));
      ASSIGN_OR_RETURN(spec, SpecOf(recorded.box));
    }
    spec.session.writable_directories = allowed_;
    ASSIGN_OR_RETURN(spec.session.device, ChooseDeviceAloud(device_));
    watch_.ApplyTo(spec);
    // If the recorded step went on past a NaN, so must the replay, or there is nothing to compare.
    if (spec.check_numerics == NumericsCheck::kFail && !FailedOnNumerics(recorded.box))
      spec.check_numerics = NumericsCheck::kRecord;
    absl::Status result = ReplayStep(recorded, spec, out_);
    if (against_.empty() || !(result.ok() || absl::IsAborted(result))) return result;
    const Candidate other = FindCandidate();
    ASSIGN_OR_RETURN(const bool is_same, CompareVersions(recorded.box, spec, other, tolerance_));
    if (check_ && !is_same)
      result.Update(absl::FailedPreconditionError(other.path + " gives another result"));
    return result;
  }

 private:
  Candidate FindCandidate() const {
    return {ResolveModelPath(against_),
            precision_.empty() ? std::nullopt : std::optional(precision_ == "bfloat16")};
  }

  void DeclareComparison(Flags& flags) {
    flags.Choice("--precision", precision_, {"float32", "bfloat16"},
                 "That of the other version's matrix products (as was recorded)");
    flags.Parsed("--rtol", "X", tolerance_.relative, ParseAmount,
                 "The relative error that an element may have (1e-4, or 0.02 for 16-bit floats)");
    flags.Parsed("--atol", "X", tolerance_.absolute, ParseAmount,
                 "The error that it may have besides (0)");
    flags.Parsed("--max-differing", "SHARE", max_differing_, ParseShare,
                 "For --check: the share of the requests that may differ (0)");
    flags.Parsed("--max-latency-ratio", "X", max_latency_ratio_, ParseAmount,
                 "For --check: how many times as long its median step may take");
    flags.Choice("--format", format_, {"text", "json"}, "How to print a report of many (text)");
    DeclareFilterFlags(flags, {"run", "since", "until", "status", "version", "header", "trace-id"},
                       options_.filter);
    // An unset variable must not turn one request into all of them.
    for (const char* const name : {"--request", "--against"}) flags.RefuseEmpty(name);
  }

  absl::Status RunTraffic() const {
    ModelSpec watched;
    watch_.ApplyTo(watched);
    if (!bundle_.empty() || !out_.empty() || !watched.taps.empty())
      return WrongUsage("--bundle, --out and --tap need --request or --step.");
    TrafficReplay replay{path_, options_, model_, FindCandidate(), {}, tolerance_};
    replay.session.writable_directories = allowed_;
    ASSIGN_OR_RETURN(replay.session.device, ChooseDeviceAloud(device_));
    ASSIGN_OR_RETURN(const proto::Comparison found, ReplayTraffic(replay));
    if (format_ == "json") {
      std::string out;
      Json json(&out);
      json.Object([&] { AddComparison(found, json); });
      RETURN_IF_ERROR(WriteOutput(out + "\n"));
    } else {
      RETURN_IF_ERROR(Say(DescribeComparison(found)));
    }
    return check_ ? Judge(found) : absl::OkStatus();
  }

  absl::Status Judge(const proto::Comparison& found) const {
    const auto refuse = [&](const auto&... parts) {
      return absl::FailedPreconditionError(absl::StrCat(found.candidate(), " ", parts...));
    };
    if (found.new_failures() > 0) return refuse("fails ", found.new_failures(), " more request(s)");
    if (found.outputs().empty())
      return refuse("had no output to compare, as every request with a payload had failed");
    if (found.new_nans() > 0) return refuse("has new NaNs in ", found.new_nans(), " request(s)");
    if (static_cast<double>(found.differing()) >
        max_differing_ * static_cast<double>(found.requests()))
      return refuse("gives another result for ", found.differing(), " request(s)");
    if (!max_latency_ratio_) return absl::OkStatus();
    if (!found.has_latency_ratio()) return refuse("could not be timed against the recorded model");
    if (found.latency_ratio() <= *max_latency_ratio_) return absl::OkStatus();
    return refuse("takes ", found.latency_ratio(), " times as long");
  }

  absl::StatusOr<RecordedStep> FindStep() const {
    if (IsBundle(path_)) return ReadBundle(path_);
    if (request_.empty() && step_ < 0)
      return WrongUsage("Say which, with --request or --step, or give --against.");
    return FindRecordedStep(path_, request_, step_);
  }

  std::string path_;
  std::string request_;
  int64_t step_ = -1;
  std::string model_;
  std::string bundle_;
  std::string against_;
  std::string precision_;
  bool check_ = false;
  std::string device_ = "cpu";
  std::vector<std::string> allowed_;
  std::string out_;
  WatchFlags watch_;
  ReadOptions options_ = LogReadOptions();
  Tolerance tolerance_;
  double max_differing_ = 0;
  std::optional<double> max_latency_ratio_;
  std::string format_ = "text";
};

}  // namespace

std::unique_ptr<Command> ReplayCommand() { return std::make_unique<Replay>(); }

}  // namespace graphtap
