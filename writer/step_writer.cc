#include "graphtap/writer/run_writer.h"
#include "writer/print_limiter.h"
#include "writer/step_order.h"
#include "writer/text_mirror.h"

namespace graphtap {

StepWriter::StepWriter(RunWriter* run) : run_(*run), mirror_(std::make_unique<TextMirror>()) {}

StepWriter::~StepWriter() { Finish().IgnoreError(); }

int64_t StepWriter::Begin(std::span<const absl::string_view> request_ids,
                          std::span<const absl::string_view> contexts) {
  Finish().IgnoreError();  // If a step were left open, all later ones would wait for it.
  is_open_ = true;
  has_unmirrored_ = false;
  SetRequests(request_ids, contexts);
  faults_at_begin_ = run_.queue_->faults();
  step_ = run_.order_->Begin();
  return step_;
}

void StepWriter::SetRequests(std::span<const absl::string_view> request_ids,
                             std::span<const absl::string_view> contexts) {
  request_ids_ = request_ids;
  contexts_ = contexts;
}

void StepWriter::Print(absl::string_view node, absl::string_view stream, absl::string_view text,
                       absl::string_view end) {
  if (!run_.limiter_->Allows(node, step_)) return;
  EncodeMessage({ToWallTime(run_.clock_.Now()), step_},
                {.kind = proto::TypedRecord::PRINT,
                 .node = node,
                 .stream = stream,
                 .text = text,
                 .end = end,
                 .request_ids = request_ids_,
                 .contexts = contexts_},
                scratch_);
  status_.Update(run_.queue_->PushMessage(scratch_, proto::TypedRecord::PRINT));
  mirror_->Add("print", node, text, end);
}

void StepWriter::Fail(FailureKind kind, absl::string_view node, absl::string_view text,
                      std::span<const std::string> serialized_tensors,
                      const FailureDetail& detail) {
  using proto::TypedRecord;
  constexpr std::array<std::pair<TypedRecord::Kind, absl::string_view>, 3> kKinds = {
      {{TypedRecord::ASSERT, "assert"},
       {TypedRecord::NUMERICS, "numerics"},
       {TypedRecord::ERROR, "error"}}};
  const auto [typed_kind, name] = kKinds[static_cast<size_t>(kind)];
  EncodeMessage({ToWallTime(run_.clock_.Now()), step_},
                {.kind = typed_kind,
                 .node = node,
                 .text = text,
                 .tensors = serialized_tensors,
                 .request_ids = request_ids_,
                 .contexts = contexts_,
                 .source = detail.source,
                 .trace = detail.trace,
                 .numerics = detail.serialized_numerics},
                scratch_);
  status_.Update(run_.queue_->PushMessage(scratch_, typed_kind));
  mirror_->Add(name, node, text, "\n");
}

void StepWriter::Request(absl::string_view id, absl::string_view error,
                         absl::string_view serialized_request, const FailureDetail& detail,
                         absl::string_view context) {
  EncodeMessage({ToWallTime(run_.clock_.Now()), step_},
                {.kind = proto::TypedRecord::REQUEST,
                 .text = error,
                 .request_ids = {&id, 1},
                 .contexts = {&context, 1},
                 .request = serialized_request,
                 .source = detail.source,
                 .trace = detail.trace},
                scratch_);
  status_.Update(run_.queue_->PushMessage(scratch_, proto::TypedRecord::REQUEST));
  has_unmirrored_ = true;
}

void StepWriter::BlackBox(absl::string_view text, absl::string_view serialized_black_box) {
  std::string record;  // Not `scratch_`, which would keep the memory of so large a record.
  EncodeMessage({ToWallTime(run_.clock_.Now()), step_},
                {.kind = proto::TypedRecord::BLACK_BOX,
                 .text = text,
                 .request_ids = request_ids_,
                 .contexts = contexts_,
                 .black_box = serialized_black_box},
                record);
  status_.Update(run_.queue_->PushMessage(record, proto::TypedRecord::BLACK_BOX));
  has_unmirrored_ = true;
}

void StepWriter::SummaryAt(int64_t graph_step, const Summary& summary) {
  status_.Update(summary.status());
  if (summary.serialized().empty()) return;
  std::string record;  // Not `scratch_`, since images can make the record large.
  EncodeGraphSummary({ToWallTime(run_.clock_.Now()), graph_step}, summary.serialized(), step_,
                     request_ids_, contexts_, record);
  status_.Update(run_.queue_->Push(record, CountValues(summary.serialized())));
  has_unmirrored_ = true;
}

absl::Status StepWriter::Finish() { return is_open_ ? run_.Acknowledge(End()) : absl::OkStatus(); }

Receipt StepWriter::End() {
  Receipt receipt;
  if (!is_open_) return receipt;
  is_open_ = false;
  status_.Update(summary_.status());
  const absl::string_view mirror = mirror_->Take();
  status_.Update(
      run_.order_->Finish({ToWallTime(run_.clock_.Now()), step_}, mirror, summary_.serialized()));
  // A step that wrote no record does not wait for the records of others.
  if (has_unmirrored_ || !mirror.empty() || !summary_.serialized().empty())
    receipt.faults_before_ = faults_at_begin_;
  summary_.Clear();
  receipt.status_ = std::exchange(status_, absl::OkStatus());
  return receipt;
}

}  // namespace graphtap
