#include "graphtap/writer/run_writer.h"

#include "base/status.h"
#include "writer/run_lock.h"
#include "writer/step_order.h"

namespace graphtap {

absl::StatusOr<std::unique_ptr<RunWriter>> RunWriter::Open(const std::string& directory,
                                                           WriterOptions options) {
  if (options.max_segment_age <= absl::ZeroDuration()) {
    return InvalidArgument("max_segment_age must be more than zero");
  }
  ASSIGN_OR_RETURN(std::unique_ptr<SegmentWriter> segments,
                   SegmentWriter::Open(directory, options));
  const int64_t first_step = segments->recovered().next_step;
  const Clock& clock = *options.clock;
  auto queue = std::make_unique<WriteQueue>(std::move(segments), std::move(options));
  return std::unique_ptr<RunWriter>(new RunWriter(std::move(queue), first_step, clock));
}

absl::Status RunWriter::CheckUnlocked(const std::string& directory, FileSystem& files) {
  return CheckRunIsUnlocked(files, directory);
}

RunWriter::RunWriter(std::unique_ptr<WriteQueue> queue, int64_t first_step, const Clock& clock)
    : queue_(std::move(queue)),
      order_(std::make_unique<StepOrder>(queue_.get(), first_step)),
      clock_(clock) {}

RunWriter::~RunWriter() { Close().IgnoreError(); }

absl::Status RunWriter::Append(absl::string_view serialized_event) {
  const uint64_t faults = queue_->faults();
  RETURN_IF_ERROR(queue_->Push(serialized_event));
  return queue_->Commit(faults);
}

absl::Status RunWriter::Write(int64_t step, const Summary& summary) {
  std::string event;
  EncodeSummary({ToWallTime(clock_.Now()), step}, summary.serialized(), event);
  return Append(event);
}

absl::Status RunWriter::Flush() { return queue_->Commit(queue_->faults(), Durability::kWritten); }

absl::Status RunWriter::Close() {
  // Steps that said nothing left no record, and the next writer should not reuse their numbers.
  if (const std::optional<int64_t> step = order_->last_begun()) {
    std::string event;
    EncodeEnd({ToWallTime(clock_.Now()), *step}, event);
    queue_->Push(event).IgnoreError();  // Close() reports a loss.
  }
  return queue_->Close();
}

int64_t RunWriter::next_step() const { return order_->next_step(); }

WriterStats RunWriter::stats() const { return queue_->stats(); }

}  // namespace graphtap
