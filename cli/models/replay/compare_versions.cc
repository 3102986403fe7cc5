// Finds where two versions of a model first differ, by tapping every tensor of both.

#include "base/status.h"
#include "base/units.h"
#include "cli/models/model_run.h"
#include "cli/models/replay/difference.h"
#include "cli/models/replay/replay.h"
#include "program/streams.h"
#include "recorder/tap_settings.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

constexpr uint64_t kMaxKeptBytes = 8 * kGiB;

// Keeps the first version's tensors, and compares the second's with them.
class Comparison final : public Listener {
 public:
  void StartSecond() { is_second_ = true; }

  void OnTap(const TapEvent& tap) override {
    if (!tap.value.has_value() || !difference.empty()) return;
    std::deque<Tensor>& values = kept_[WithoutCalls(tap.tag)];
    if (!is_second_) {
      kept_bytes_ += sizeof(Tensor) + SizeInBytes(tap.value);
      if (is_whole()) values.push_back(tap.value);
    } else if (!values.empty()) {
      difference = DescribeDifference(values.front(), tap.value);
      values.pop_front();
      ++compared;
      tensor = std::string(tap.tag);
      node = std::string(tap.node);
    }
  }

  bool is_whole() const { return kept_bytes_ <= kMaxKeptBytes; }

  int64_t compared = 0;
  std::string difference;
  std::string tensor;
  std::string node;

 private:
  std::map<std::string, std::deque<Tensor>> kept_;
  uint64_t kept_bytes_ = 0;
  bool is_second_ = false;
};

// Describes the first output that differs, or revalues "" if none does.
std::string DescribeOutputs(const ModelRun& first, const ModelRun& second) {
  for (size_t k = 0; k < std::min(first.fetched().size(), second.fetched().size()); ++k) {
    const std::string difference = DescribeDifference(first.fetched()[k], second.fetched()[k]);
    if (!difference.empty())
      return absl::StrCat("the output '", first.model().fetch_names()[k],
                          "' differs: ", difference);
  }
  return "";
}

}  // namespace

absl::StatusOr<bool> CompareVersions(const proto::BlackBox& box, ModelSpec spec,
                                     const std::string& other) {
  spec.taps = {{.tensor = "*", .as = Tap::As::kTensor, .max_bytes = kMaxTapBytes}};
  spec.check_numerics = NumericsCheck::kOff;
  Comparison comparison;
  RecordedDraws first_draws(box);
  RecordedDraws second_draws(box);
  ASSIGN_OR_RETURN(const auto first,
                   ModelRun::Start(spec, "", {&first_draws, &comparison}, /*warns=*/false));
  const absl::Status first_status = first->Step();
  spec.path = other;
  ASSIGN_OR_RETURN(const auto second,
                   Within("--against", ModelRun::Start(spec, "", {&second_draws, &comparison},
                                                       /*warns=*/false)));
  comparison.StartSecond();
  const absl::Status second_status = second->Step();

  const std::string outputs = DescribeOutputs(*first, *second);
  std::string text = "against " + other + ": ";
  if (!second_status.ok()) {
    text += "it fails with " + second_status.ToString();
  } else if (!first_status.ok()) {
    text += "it succeeds";
  } else {
    text += outputs.empty() ? "the outputs are the same" : outputs;
  }
  if (comparison.difference.empty()) {
    absl::StrAppend(&text, "\nnone differs of the ", comparison.compared,
                    " tensor(s) that have the same name in both",
                    comparison.is_whole() ? "" : ", among the first " + FormatBytes(kMaxKeptBytes));
  } else {
    absl::StrAppend(&text, "\nthe first tensor that differs is '", comparison.tensor,
                    "': ", comparison.difference,
                    second->model().sources().Explain(comparison.node, "").ToString());
  }
  RETURN_IF_ERROR(Say(text));
  return first_status.code() == second_status.code() && outputs.empty();
}

}  // namespace graphtap
