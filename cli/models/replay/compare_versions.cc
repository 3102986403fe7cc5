// Runs one recorded step on two versions of a model, and says where they part.

#include "base/status.h"
#include "base/units.h"
#include "cli/models/model_run.h"
#include "cli/models/replay/replay.h"
#include "program/streams.h"
#include "recorder/comparison/difference.h"
#include "recorder/comparison/parting.h"

namespace graphtap {
namespace {

// Describes the first output that differs, or returns "" if none does.
std::string DescribeOutputs(const ModelRun& first, const ModelRun& second,
                            const Tolerance& tolerance) {
  for (size_t k = 0; k < std::min(first.fetched().size(), second.fetched().size()); ++k) {
    const std::string difference =
        DescribeDifference(first.fetched()[k], second.fetched()[k], tolerance);
    if (!difference.empty())
      return absl::StrCat("the output '", first.model().fetch_names()[k],
                          "' differs: ", difference);
  }
  return "";
}

}  // namespace

absl::StatusOr<bool> CompareVersions(const proto::BlackBox& box, ModelSpec spec,
                                     const Candidate& candidate, const Tolerance& tolerance) {
  spec.taps = {PartingListener::EveryComputedTensor()};
  spec.check_numerics = NumericsCheck::kOff;
  PartingListener comparison(tolerance, kMaxReplayKeptBytes);
  RecordedDraws first_draws(box);
  RecordedDraws second_draws(box);
  ASSIGN_OR_RETURN(const auto first,
                   ModelRun::Start(spec, "", {&first_draws, &comparison}, /*warns=*/false));
  const absl::Status first_status = first->Step();
  candidate.ApplyTo(spec);
  ASSIGN_OR_RETURN(const auto second,
                   Within("--against", ModelRun::Start(spec, "", {&second_draws, &comparison},
                                                       /*warns=*/false)));
  comparison.StartSecond();
  const absl::Status second_status = second->Step();

  const std::string outputs = DescribeOutputs(*first, *second, tolerance);
  std::string text = "against " + candidate.path + ": ";
  if (!second_status.ok()) {
    text += "it fails with " + second_status.ToString();
  } else if (!first_status.ok()) {
    text += "it succeeds";
  } else {
    text += outputs.empty() ? "the outputs are the same" : outputs;
  }
  if (comparison.description.empty()) {
    absl::StrAppend(
        &text, "\nnone differs of the ", comparison.parting.compared_tensors(),
        " tensor(s) that have the same name in both",
        comparison.is_whole() ? "" : ", among the first " + FormatBytes(kMaxReplayKeptBytes));
  } else {
    absl::StrAppend(&text, "\nthe first tensor that differs is '", comparison.parting.tensor(),
                    "': ", comparison.description,
                    second->model().sources().Explain(comparison.node, "").ToString());
  }
  RETURN_IF_ERROR(Say(text));
  return first_status.code() == second_status.code() && outputs.empty();
}

}  // namespace graphtap
