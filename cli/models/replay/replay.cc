#include "cli/models/replay/replay.h"

#include "base/status.h"
#include "cli/models/model_run.h"
#include "present/flight_records.h"
#include "program/streams.h"
#include "recorder/comparison/difference.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

std::string DescribeEnd(absl::StatusCode code, const std::string& node) {
  if (code == absl::StatusCode::kOk) return "succeeded";
  return absl::StrCat("failed with ", absl::StatusCodeToString(code),
                      node.empty() ? "" : " at '" + node + "'");
}

// Describes how the replay differed from the recorded step, or returns "" if it did not.
absl::StatusOr<std::string> FindMismatch(const proto::BlackBox& box, const ModelRun& run,
                                         const absl::Status& status) {
  const StepNotes& notes = run.notes();
  if (box.check_numerics() != 0 && notes.culprit != box.culprit()) {
    const auto quote = [](const std::string& node) {
      return node.empty() ? "no op" : "'" + node + "'";
    };
    return absl::StrCat(quote(box.culprit()), " was blamed for a NaN or an infinity then, and ",
                        quote(notes.culprit), " is now");
  }
  if (FailedOnNumerics(box)) return "";  // The step got no further then.
  if (box.has_breach() && !notes.breach)
    return absl::StrCat("'", box.breach().tag(), "' broke its range then, and does not now");
  const std::string then =
      DescribeEnd(static_cast<absl::StatusCode>(box.code()), box.failed_node());
  const std::string now = DescribeEnd(status.code(), notes.failed_node);
  if (then != now) return absl::StrCat("it ", then, " then, and ", now, " now");
  for (int k = 0; k < std::min<int64_t>(box.fetch_values_size(), std::ssize(run.fetched())); ++k) {
    ASSIGN_OR_RETURN(const Tensor before, FromProto(box.fetch_values(k)));
    const std::string difference = DescribeDifference(before, run.fetched()[k]);
    if (!difference.empty())
      return absl::StrCat("'", run.model().fetch_names()[k], "': ", difference);
  }
  return "";
}

std::string DescribeMatch(const proto::BlackBox& box) {
  if (box.code() != 0)
    return "it " + DescribeEnd(static_cast<absl::StatusCode>(box.code()), box.failed_node());
  if (!box.culprit().empty()) return "the first NaN or infinity is from '" + box.culprit() + "'";
  if (box.has_breach()) return "'" + box.breach().tag() + "' breaks its range";
  return box.fetch_values().empty() ? "it succeeded, and no outputs were recorded to compare"
                                    : "the outputs are the same";
}

// Prints each reason why the replay may differ from the recorded step.
absl::Status WarnOfChanges(const proto::BlackBox& box, const std::string& model) {
  ASSIGN_OR_RETURN(const std::string fingerprint, FingerprintModel(model));
  if (fingerprint != box.fingerprint()) {
    RETURN_IF_ERROR(Say("note: this is not the model that ran: its fingerprint is " + fingerprint +
                        ", not " + box.fingerprint()));
  }
  if (box.changes() > 0) {
    RETURN_IF_ERROR(
        Say(absl::StrCat("note: an exact replay is impossible: ", box.changes(),
                         " earlier step(s) or restore(s) had changed the model's variables, and "
                         "this starts from their first values")));
  }
  return box.lacks_draws() ? Say("note: it drew random numbers too often for all to be recorded")
                           : absl::OkStatus();
}

}  // namespace

absl::Status ReplayStep(const RecordedStep& recorded, const ModelSpec& spec,
                        const std::string& out) {
  const proto::BlackBox& box = recorded.box;
  RETURN_IF_ERROR(
      Say(absl::StrCat("step ", recorded.step, " of run ", recorded.run, ", on ", spec.path)));
  for (const proto::BlackBox::TapValue& tap : box.taps()) {
    RETURN_IF_ERROR(Say(absl::StrCat("recorded in step ", tap.step(), ": ", tap.tag(), ": ",
                                     DescribeStatistics(tap.statistics()))));
  }
  RecordedDraws draws(box);
  const auto run = ModelRun::Start(spec, "", {&draws, &ConsoleListener()});
  if (absl::IsNotFound(run.status()) && !LocalFileSystem().Stat(spec.path).ok())
    return absl::NotFoundError(spec.path + " is gone: say where that model is with --model");
  RETURN_IF_ERROR(run.status());
  RETURN_IF_ERROR(WarnOfChanges(box, spec.path));
  const absl::Status status = (*run)->Step();
  RETURN_IF_ERROR(status.ok() ? (*run)->ShowFetched() : Say(status.ToString()));
  RETURN_IF_ERROR((*run)->Finish(out));
  ASSIGN_OR_RETURN(const std::string mismatch, FindMismatch(box, **run, status));
  if (!mismatch.empty()) return absl::AbortedError("it did not reproduce: " + mismatch);
  return Say("reproduced: " + DescribeMatch(box));
}

}  // namespace graphtap
