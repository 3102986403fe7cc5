#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "graphtap/writer/run_writer.h"
#include "recorder/model.h"
#include "recorder/step_notes.h"
#include "recorder/tap_values.h"

namespace graphtap {

// Turns what a step says and fetches into records. Not thread-safe.
class StepRecorder final : public Listener {
 public:
  // `run` must outlive this.
  explicit StepRecorder(RunWriter* run) : writer_(run) {}

  // Opens a step in the run, and returns its number. If `model` is given, failures get their source
  // lines from it, and it must last until the step ends. RunStep() calls this.
  int64_t Begin(std::span<const absl::string_view> request_ids = {}, const Model* model = nullptr,
                std::span<const absl::string_view> contexts = {});

  // Makes the open step's further records belong to one request of its batch, and forgets what the
  // checks found for the others.
  void TurnTo(std::span<const absl::string_view> request_id,
              std::span<const absl::string_view> context);

  // Records an output that is not finite, when no op has been blamed for it.
  void RecordBadOutput(absl::string_view node, absl::string_view text);

  // Records what the taps saw, and also the black box if the step or one of its checks failed.
  // RunStep() calls this once the graph has run.
  void RecordTapsAndBlackBox(const LivePlan& plan, std::span<const Tensor> feeds,
                             const absl::StatusOr<std::vector<Tensor>>& fetched);

  // Records each fetched tensor under its name. If the step failed, records the error instead,
  // unless a failed assert or check has already recorded it.
  void RecordResult(std::span<const std::string> names,
                    const absl::StatusOr<std::vector<Tensor>>& fetched);

  // Returns a step's error as the log may store it: with a request's values left out, unless the
  // model may quote them.
  absl::Status ForLog(const absl::Status& error) const;

  // Says where the node that failed the step was defined. The trace is left out if a record already
  // has it.
  Explanation ExplainFailure() const;

  // A black box needs these two to describe the step.
  const StepNotes& notes() const { return notes_; }
  int64_t change_count() const { return change_count_; }

  // The caller ends the step through this.
  StepWriter& writer() { return writer_; }

  void OnPrint(const PrintEvent& print) override;
  void OnFailure(const FailureEvent& failure) override;
  void OnSummary(const SummaryEvent& summary) override;
  void OnError(const ErrorEvent& error) override { notes_.OnError(error); }
  void OnTap(const TapEvent& tap) override;
  void OnNumerics(const NumericsEvent& numerics) override;
  void OnDraw(absl::string_view node, RandomDraw& draw) override { notes_.OnDraw(node, draw); }

 private:
  void RecordBlackBox(BlackBox& box, const PastStep& step);
  void RecordIfMemoryAllows(absl::FunctionRef<void()> record);
  Explanation Explain(absl::string_view node, absl::string_view site) const;
  std::string Expand(absl::string_view text) const;

  StepWriter writer_;
  const Model* model_ = nullptr;
  StepNotes notes_;
  TapValues taps_;
  int profiled_taps_ = 0;
  int64_t step_ = 0;
  int64_t change_count_ = 0;
  bool failure_is_recorded_ = false;
  bool has_failed_check_ = false;
  bool hides_values_ = false;
  bool hides_assert_texts_ = false;
};

}  // namespace graphtap
