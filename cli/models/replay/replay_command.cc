#include "base/status.h"
#include "cli/commands.h"
#include "cli/logs/log_files.h"
#include "cli/models/headings.h"
#include "cli/models/model_path.h"
#include "cli/models/model_run.h"
#include "cli/models/replay/bundle.h"
#include "cli/models/replay/replay.h"
#include "cli/models/watch_flags.h"
#include "program/streams.h"

namespace graphtap {
namespace {

class Replay final : public Command {
 public:
  Help Describe() const override {
    return {kReplayHeading.name, kReplayHeading.summary,
            "graphtap replay logs --request 5f0c1e9a2b7d4c13-42\n"
            "graphtap replay logs --request order-17 --bundle case && graphtap replay case\n"
            "graphtap replay logs/watch --step 1234 --tap '*/Relu' --check-numerics record\n"
            "graphtap replay logs --request order-17 --against models/scorer/8 --check"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", path_, absl::StrCat(kPathHelp, "; or a bundle"));
    flags.Option("--request", "ID", request_, "The request to run again");
    flags.Count("--step", step_, 0, std::numeric_limits<int64_t>::max(), "Or the step");
    flags.Exclude("--request", "--step");
    flags.Option("--model", "MODEL", model_, "Where the recorded model is, if it has moved");
    flags.Option("--bundle", "DIR", bundle_,
                 "Write the step, with its part of the model, as a case for another machine");
    flags.Option("--against", "MODEL", against_,
                 "Run another version too, and name the first tensor that differs");
    flags.Switch("--check", check_, "Fail if that version's outputs differ, or it ends otherwise");

    flags.Choice("--device", device_, {"cpu", "gpu", "auto"}, "Where to run (cpu)");
    flags.Option("--allow", "DIR", allowed_, "Let the graph use files there");
    flags.Option("-o,--out", "DIR", out_, "Write the k-th fetch to DIR/k.npy");
    watch_.Declare(flags);
  }

  absl::Status Run() override {
    if (check_ && against_.empty()) return WrongUsage("--check needs a model for --against.");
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
    const std::string other = ResolveModelPath(against_);
    ASSIGN_OR_RETURN(const bool is_same, CompareVersions(recorded.box, spec, other));
    if (check_ && !is_same)
      result.Update(absl::FailedPreconditionError(other + " gives another result"));
    return result;
  }

 private:
  absl::StatusOr<RecordedStep> FindStep() const {
    if (IsBundle(path_)) return ReadBundle(path_);
    if (request_.empty() && step_ < 0) return WrongUsage("Say which, with --request or --step.");
    return FindRecordedStep(path_, request_, step_);
  }

  std::string path_;
  std::string request_;
  int64_t step_ = -1;
  std::string model_;
  std::string bundle_;
  std::string against_;
  bool check_ = false;
  std::string device_ = "cpu";
  std::vector<std::string> allowed_;
  std::string out_;
  WatchFlags watch_;
};

}  // namespace

std::unique_ptr<Command> ReplayCommand() { return std::make_unique<Replay>(); }

}  // namespace graphtap
