#include "graphtap/writer/run_writer.h"

#include "base/shortage.h"
#include "base/status.h"
#include "writer/print_limiter.h"
#include "writer/segments/run_lock.h"
#include "writer/step_order.h"

namespace graphtap {

void Receipt::Merge(const Receipt& other) {
  status_.Update(other.status_);
  if (other.faults_before_)
    faults_before_ = std::min(faults_before_.value_or(UINT64_MAX), *other.faults_before_);
}

absl::StatusOr<std::unique_ptr<RunWriter>> RunWriter::Open(const std::string& directory,
                                                           const WriterOptions& options) {
  if (options.max_segment_age <= absl::ZeroDuration()) {
    return InvalidArgument("max_segment_age must be more than zero");
  }
  ASSIGN_OR_RETURN(std::unique_ptr<SegmentWriter> segments,
                   SegmentWriter::Open(directory, options));
  const int64_t first_step = segments->recovered().next_step;
  return CatchShortage([&]() -> absl::StatusOr<std::unique_ptr<RunWriter>> {
    auto queue = std::make_unique<WriteQueue>(std::move(segments), options);
    return std::unique_ptr<RunWriter>(new RunWriter(std::move(queue), first_step, options));
  });
}

absl::Status RunWriter::CheckUnlocked(const std::string& directory, FileSystem& files) {
  return CheckRunIsUnlocked(files, directory);
}

RunWriter::RunWriter(std::unique_ptr<WriteQueue> queue, int64_t first_step,
                     const WriterOptions& options)
    : queue_(std::move(queue)),
      order_(std::make_unique<StepOrder>(queue_.get(), first_step)),
      limiter_(std::make_unique<PrintLimiter>(queue_.get(), options)),
      clock_(*options.clock) {}

RunWriter::~RunWriter() { Close().IgnoreError(); }

absl::Status RunWriter::Append(absl::string_view serialized_event) {
  return AppendValues(serialized_event, 1);
}

absl::Status RunWriter::AppendValues(absl::string_view serialized_event, uint64_t values) {
  const uint64_t faults = queue_->faults();
  RETURN_IF_ERROR(queue_->Push(serialized_event, values));
  return queue_->Commit(faults);
}

absl::Status RunWriter::Write(int64_t step, const Summary& summary) {
  std::string event;
  EncodeSummary({ToWallTime(clock_.Now()), step}, summary.serialized(), event);
  absl::Status status = summary.status();
  if (!summary.serialized().empty())
    status.Update(AppendValues(event, CountValues(summary.serialized())));
  return status;
}

absl::Status RunWriter::Scalar(absl::string_view tag, Number value, int64_t step) {
  // This is the most frequent call by far, so it reuses its memory.
  thread_local std::string event;
  EncodeScalar({ToWallTime(clock_.Now()), step}, tag, value, event);
  return Append(event);
}

absl::Status RunWriter::WriteGraph(absl::string_view serialized_graph_def) {
  std::string event;
  EncodeGraph(ToWallTime(clock_.Now()), serialized_graph_def, event);
  return Append(event);
}

absl::Status RunWriter::Acknowledge(const Receipt& receipt) {
  absl::Status status = receipt.status_;
  if (receipt.faults_before_) status.Update(queue_->Commit(*receipt.faults_before_));
  return status;
}

absl::Status RunWriter::Note(absl::string_view tag, absl::string_view text,
                             absl::string_view request_id) {
  std::string event;
  EncodeMessage({ToWallTime(clock_.Now()), std::max<int64_t>(next_step() - 1, 0)},
                {.kind = proto::TypedRecord::NOTE,
                 .stream = tag,
                 .text = text,
                 .request_ids = {&request_id, request_id.empty() ? 0U : 1U}},
                event);
  return queue_->PushMessage(event, proto::TypedRecord::NOTE);
}

absl::Status RunWriter::Change(absl::string_view tag, absl::string_view text) {
  return PushBetweenSteps(proto::TypedRecord::CHANGE, tag, text, "");
}

absl::Status RunWriter::Profile(absl::string_view text, absl::string_view serialized) {
  return PushBetweenSteps(proto::TypedRecord::PROFILE, "profile", text, serialized);
}

absl::Status RunWriter::Comparison(absl::string_view text, absl::string_view serialized) {
  return PushBetweenSteps(proto::TypedRecord::COMPARISON, "shadow", text, serialized);
}

absl::Status RunWriter::PushBetweenSteps(int kind, absl::string_view tag, absl::string_view text,
                                         absl::string_view report) {
  std::string event;
  EncodeBetweenSteps(static_cast<proto::TypedRecord::Kind>(kind), ToWallTime(clock_.Now()),
                     next_step() - 1, tag, text, report, event);
  return queue_->Push(event, /*values=*/1);
}

absl::Status RunWriter::Flush() {
  RETURN_IF_ERROR(queue_->Await(queue_->faults()));
  const uint64_t drops = queue_->stats().dropped_records;
  const uint64_t before = drops_at_last_flush_.exchange(drops);
  if (drops <= before) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("dropped ", drops - before, " record(s)"));
}

absl::Status RunWriter::Close() {
  // The last steps may have left no record, and the next writer must not reuse their numbers.
  if (const std::optional<int64_t> step = order_->last_begun()) {
    std::string event;
    EncodeEnd({ToWallTime(clock_.Now()), *step}, event);
    queue_->Push(event, /*values=*/0).IgnoreError();
  }
  return queue_->Close();
}

int64_t RunWriter::next_step() const { return order_->next_step(); }

WriterStats RunWriter::stats() const { return queue_->stats(); }

}  // namespace graphtap
