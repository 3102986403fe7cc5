#include "recorder/step_recorder.h"

#include "base/shortage.h"
#include "base/units.h"
#include "graphtap/proto/event.pb.h"
#include "recorder/profiles/tensor_profiler.h"
#include "runtime/tensor/summarize.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

// An assert's tensors are stored whole, up to this many bytes in all. Its text summarises them all.
constexpr size_t kMaxAssertDataBytes = 64 * kKiB;

// A failed assertion's text has its data, and nothing says which inputs that came from.
constexpr absl::string_view kHiddenAssertText =
    "the check failed, and its message may quote an input that the job omits";

}  // namespace

int64_t StepRecorder::Begin(std::span<const absl::string_view> request_ids, const Model* model,
                            std::span<const absl::string_view> contexts) {
  failure_is_recorded_ = false;
  has_failed_check_ = false;
  model_ = model;
  profiled_taps_ = 0;
  hides_values_ = !request_ids.empty() && (model == nullptr || !model->may_quote_values());
  hides_assert_texts_ =
      hides_values_ && model != nullptr && !model->payload_rules().omitted.empty();
  notes_.Clear();
  taps_.Clear();
  if (model != nullptr) change_count_ = model->session().change_count();
  step_ = writer_.Begin(request_ids, contexts);
  return step_;
}

void StepRecorder::TurnTo(std::span<const absl::string_view> request_id,
                          std::span<const absl::string_view> context) {
  writer_.SetRequests(request_id, context);
  notes_.Clear();
  has_failed_check_ = false;
}

void StepRecorder::RecordBadOutput(absl::string_view node, absl::string_view text) {
  writer_.Fail(FailureKind::kNumerics, node, text);
  has_failed_check_ = true;
}

absl::Status StepRecorder::ForLog(const absl::Status& error) const {
  if (hides_assert_texts_ && notes_.has_check_failed() && !error.ok())
    return {error.code(), kHiddenAssertText};
  return hides_values_ ? notes_.WithoutValues(error) : error;
}

void StepRecorder::RecordIfMemoryAllows(absl::FunctionRef<void()> record) {
  const absl::Status status = CatchShortage([&] {
    record();
    return absl::OkStatus();
  });
  if (status.ok()) return;
  writer_.summary().Clear();
  writer_.Fail(FailureKind::kError, "", "there was no memory to record this step's values");
}

void StepRecorder::RecordTapsAndBlackBox(const LivePlan& plan, std::span<const Tensor> feeds,
                                         const absl::StatusOr<std::vector<Tensor>>& fetched) {
  RecordIfMemoryAllows([&] {
    taps_.AddTo(writer_.summary());
    BlackBox* const box = model_->black_box();
    if (box != nullptr) box->NoteTaps(step_, taps_);
    taps_.Clear();
    const bool has_failed = !fetched.ok() || has_failed_check_;
    if (box != nullptr && has_failed && !absl::IsCancelled(fetched.status()))
      RecordBlackBox(*box, {plan.recipe(), feeds, fetched, notes_, change_count_});
  });
}

void StepRecorder::RecordBlackBox(BlackBox& box, const PastStep& step) {
  const std::optional<proto::BlackBox> dump = box.Dump(step, model_->payload_rules());
  if (!dump) return;
  const absl::string_view lack = dump->omitted().empty()
                                     ? "this step's feeds were over the black box's budget"
                                     : "this step's feeds are left out, as the job omits some";
  writer_.BlackBox(dump->feed_values_size() == dump->feeds_size()
                       ? "graphtap replay can run this step again"
                       : lack,
                   dump->SerializeAsString());
}

void StepRecorder::RecordResult(std::span<const std::string> names,
                                const absl::StatusOr<std::vector<Tensor>>& fetched) {
  if (fetched.ok()) {
    RecordIfMemoryAllows([&] {
      for (size_t i = 0; i < names.size(); ++i)
        AddFetch(names[i], (*fetched)[i], writer_.summary());
    });
  } else if (!failure_is_recorded_) {
    const auto [source, trace] = ExplainFailure();
    writer_.Fail(FailureKind::kError, "", Expand(fetched.status().ToString()), {}, {source, trace});
  }
}

Explanation StepRecorder::ExplainFailure() const {
  Explanation explanation = Explain(notes_.failed_node, notes_.site);
  if (failure_is_recorded_) explanation.trace.clear();
  return explanation;
}

Explanation StepRecorder::Explain(absl::string_view node, absl::string_view site) const {
  return model_ != nullptr ? model_->sources().Explain(node, site) : Explanation();
}

std::string StepRecorder::Expand(absl::string_view text) const {
  return model_ != nullptr ? model_->sources().Expand(text) : std::string(text);
}

void StepRecorder::OnPrint(const PrintEvent& print) {
  writer_.Print(print.node, print.stream, print.text, print.end);
}

void StepRecorder::OnSummary(const SummaryEvent& summary) {
  Summary values;
  values.Merge(summary.summary);
  writer_.SummaryAt(summary.step, values);
}

void StepRecorder::OnFailure(const FailureEvent& failure) {
  notes_.OnFailure(failure);
  std::vector<std::string> tensors;
  size_t room = kMaxAssertDataBytes;
  for (const Tensor& tensor : failure.data) {
    const size_t bytes = SizeInBytes(tensor);
    if (hides_values_ || bytes > room) break;
    room -= bytes;
    tensors.push_back(ToProto(tensor).SerializeAsString());
  }
  const bool is_assert = failure.kind == FailureEvent::Kind::kAssert;
  const auto [source, trace] = Explain(failure.node, failure.site);
  writer_.Fail(is_assert ? FailureKind::kAssert : FailureKind::kNumerics, failure.node,
               hides_assert_texts_ ? std::string(kHiddenAssertText) : Expand(failure.text), tensors,
               {source, trace});
  failure_is_recorded_ = true;
}

void StepRecorder::OnTap(const TapEvent& tap) {
  if (tap.as == Tap::As::kProfile && tap.is_due && model_ != nullptr)
    model_->profiler().AddTap(*model_, tap, profiled_taps_++);
  if (!taps_.Add(tap) && !tap.fails_step) return;
  notes_.OnTap(tap);
  const auto [source, trace] = Explain(tap.node, "");
  writer_.Fail(FailureKind::kAssert, tap.node, tap.breach, {}, {source, trace});
  failure_is_recorded_ |= tap.fails_step;
  has_failed_check_ = true;
}

void StepRecorder::OnNumerics(const NumericsEvent& numerics) {
  notes_.OnNumerics(numerics);
  proto::Numerics message;
  message.set_op(std::string(numerics.op));
  for (const auto& [name, dtype, shape, statistics] : numerics.inputs) {
    proto::Numerics::Input& input = *message.add_inputs();
    input.set_name(name);
    input.set_dtype(std::string(DTypeName(dtype)));
    input.mutable_shape()->Add(shape.begin(), shape.end());
    if (!hides_values_) Describe(statistics, *input.mutable_statistics());
  }
  const auto [source, trace] = Explain(numerics.node, "");
  writer_.Fail(FailureKind::kNumerics, numerics.node,
               hides_values_ ? numerics.text_without_values : numerics.text, {},
               {source, trace, message.SerializeAsString()});
  failure_is_recorded_ |= numerics.fails_step;
  has_failed_check_ = true;
}

}  // namespace graphtap
