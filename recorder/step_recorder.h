#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "graphtap/writer/run_writer.h"
#include "recorder/model.h"
#include "recorder/step_notes.h"
#include "recorder/values.h"

namespace graphtap {

// Turns what a step says and fetches into records. Not thread-safe.
class StepRecorder final : public Listener {
 public:
  // `run` must outlive this.
  explicit StepRecorder(RunWriter* run) : writer_(run) {}

  // Failures get their source lines from `model`, if given, which must last until the step ends.
  int64_t Begin(std::span<const absl::string_view> request_ids = {}, const Model* model = nullptr);

  // Once a step of that model has run: records its taps, and its black box if it met trouble.
  void Conclude(const LivePlan& plan, std::span<const Tensor> feeds,
                const absl::StatusOr<std::vector<Tensor>>& fetched);

  // Records each tensor under its name, or else the error, unless that was heard as a failure.
  void RecordResult(std::span<const std::string> names,
                    const absl::StatusOr<std::vector<Tensor>>& fetched);

  // A step's error as the log may have it: a request's values are there only if the model keeps
  // payloads.
  absl::Status ForLog(const absl::Status& error) const {
    return hides_values_ ? notes_.WithoutValues(error) : error;
  }

  // Of the node that failed the step. The trace is left out if a record has it already.
  Explanation ExplainFailure() const;

  // For the black box.
  const StepNotes& notes() const { return notes_; }
  int64_t change_count() const { return change_count_; }

  // To end the step with.
  StepWriter& writer() { return writer_; }

  void OnPrint(const PrintEvent& print) override;
  void OnFailure(const FailureEvent& failure) override;
  void OnSummary(const SummaryEvent& summary) override;
  void OnError(const ErrorEvent& error) override { notes_.OnError(error); }
  void OnTap(const TapEvent& tap) override;
  void OnNumerics(const NumericsEvent& numerics) override;
  void OnDraw(absl::string_view node, RandomDraw& draw) override { notes_.OnDraw(node, draw); }

 private:
  void RecordTapsAndBlackBox(const LivePlan& plan, std::span<const Tensor> feeds,
                             const absl::StatusOr<std::vector<Tensor>>& fetched);
  void RecordIfMemoryAllows(absl::FunctionRef<void()> record);
  Explanation Explain(absl::string_view node, absl::string_view site) const;
  std::string Expand(absl::string_view text) const;

  StepWriter writer_;
  const Model* model_ = nullptr;
  StepNotes notes_;
  TapValues taps_;
  int64_t step_ = 0;
  int64_t change_count_ = 0;
  bool failure_is_recorded_ = false;
  bool has_met_trouble_ = false;
  bool hides_values_ = false;
};

}  // namespace graphtap
