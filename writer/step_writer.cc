#include "graphtap/writer/run_writer.h"
#include "writer/print_limiter.h"
#include "writer/step_order.h"
#include "writer/text_mirror.h"

namespace graphtap {

StepWriter::StepWriter(RunWriter* run) : run_(*run), mirror_(std::make_unique<TextMirror>()) {}

StepWriter::~StepWriter() { Finish().IgnoreError(); }

int64_t StepWriter::Begin() {
  Finish().IgnoreError();  // Later steps would wait for one that was left open.
  is_open_ = true;
  faults_at_begin_ = run_.queue_->faults();
  return step_ = run_.order_->Begin();
}

void StepWriter::Print(absl::string_view node, absl::string_view stream, absl::string_view text,
                       absl::string_view end) {
  if (!run_.limiter_->Allows(node)) return;
  EncodeMessage({ToWallTime(run_.clock_.Now()), step_},
                {proto::TypedRecord::PRINT, node, stream, text, end}, scratch_);
  status_.Update(run_.queue_->PushMessage(scratch_, WriteQueue::Rank::kNormal));
  mirror_->Add("print", node, text, end);
}

void StepWriter::Fail(FailureKind kind, absl::string_view node, absl::string_view text,
                      std::span<const std::string> serialized_tensors) {
  using proto::TypedRecord;
  constexpr std::array<std::pair<TypedRecord::Kind, absl::string_view>, 3> kKinds = {
      {{TypedRecord::ASSERT, "assert"},
       {TypedRecord::NUMERICS, "numerics"},
       {TypedRecord::ERROR, "error"}}};
  const auto [typed_kind, name] = kKinds[static_cast<size_t>(kind)];
  EncodeMessage({ToWallTime(run_.clock_.Now()), step_},
                {.kind = typed_kind, .node = node, .text = text, .tensors = serialized_tensors},
                scratch_);
  status_.Update(run_.queue_->PushMessage(scratch_, WriteQueue::Rank::kFailure));
  mirror_->Add(name, node, text, "\n");
}

absl::Status StepWriter::Finish() {
  if (!std::exchange(is_open_, false)) return absl::OkStatus();
  run_.limiter_->Report(step_, /*is_last=*/false);
  status_.Update(summary_.status());
  const absl::string_view mirror = mirror_->Take();
  status_.Update(
      run_.order_->Finish({ToWallTime(run_.clock_.Now()), step_}, mirror, summary_.serialized()));
  // A step that said nothing does not wait for the records of others.
  if (!mirror.empty() || !summary_.serialized().empty()) {
    status_.Update(run_.queue_->Commit(faults_at_begin_));
  }
  summary_.Clear();
  return std::exchange(status_, absl::OkStatus());
}

}  // namespace graphtap
