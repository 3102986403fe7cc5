#include "writer/queue/write_backlog.h"

#include <absl/strings/str_cat.h>

#include "base/shortage.h"

namespace graphtap {
namespace {

using proto::TypedRecord;

absl::Status DroppingError(const absl::Status& cause) {
  return absl::DataLossError(absl::StrCat("dropping records: ", cause.message()));
}

}  // namespace

WriteBacklog::WriteBacklog(const WriterOptions* options, uint64_t last_sequence, int64_t last_step)
    : options_(*options),
      sequence_(std::max(last_sequence, options->earlier_loss.last_sequence)),
      last_step_(last_step),
      health_(options->on_health_change),
      losses_(options) {
  AddDueLossRecords();
}

WriterStats WriteBacklog::stats() const {
  WriterStats stats = stats_;
  stats.dropped_records = losses_.dropped();
  stats.health = health_.status();
  return stats;
}

bool WriteBacklog::HasRoom(size_t payload_bytes, bool is_failure) const {
  const size_t limit = options_.queue_bytes + (is_failure ? kFailureReserveBytes : 0);
  return queued_.frames.size() + payload_bytes + kFrameOverheadBytes <= limit ||
         queued_.frames.empty();
}

absl::Status WriteBacklog::Reserve(size_t payload_bytes) {
  FrameBuffer& frames = queued_.frames;
  if (frames.HasMemoryFor(payload_bytes)) return absl::OkStatus();
  return CatchShortage([&] {
    // Behind a bad disk, the batch is likely to grow all the way to `queue_bytes`.
    if (frames.size() >= kFullBatchBytes && !health_.ok()) frames.ReserveOwnMapping();
    frames.Reserve(payload_bytes);
    return absl::OkStatus();
  });
}

void WriteBacklog::AddFrame(absl::string_view payload) {
  queued_.frames.Add(payload);
  ++queued_.end_position;
}

void WriteBacklog::AddEvent(absl::string_view event, uint64_t values) {
  AddFrame(event);
  if (values == 0) return;
  stats_.values += values;
  ++queued_.counts.records;
  losses_.NoteQueued();
  if (health_.ok()) return;
  losses_.NoteLapse();
  losses_.Publish(sequence_);
}

void WriteBacklog::AddMessage(std::string& event, TypedRecord::Kind kind) {
  SetSequence(++sequence_, event);
  AddEvent(event, /*values=*/1);
  if (kind == TypedRecord::PRINT) ++stats_.prints;
  if (IsFailureRecord(kind)) queued_.holds_failure = true;
}

absl::Status WriteBacklog::Drop(const absl::Status& cause) {
  absl::Status error = DroppingError(cause);
  const bool is_first_drop = losses_.write_loss().records == 0;
  if (is_first_drop) health_.Report(error);
  losses_.NoteDropped(cause.message());
  losses_.Publish(sequence_);
  last_fault_ = cause;
  // A record that is too large is the caller's mistake, and the code of the error should say so.
  return absl::IsInvalidArgument(cause) ? cause : error;
}

void WriteBacklog::NoteOverRate(absl::string_view node, int64_t step) {
  AdvanceToStep(step);
  losses_.NoteOverRate(node);
  losses_.Publish(sequence_);
}

void WriteBacklog::CountFailure(TypedRecord::Kind kind) {
  if (kind == TypedRecord::ASSERT) ++stats_.asserts;
  if (kind == TypedRecord::NUMERICS) ++stats_.numerics_failures;
  if (kind == TypedRecord::ERROR) ++stats_.errors;
}

void WriteBacklog::TakeBatch(WriteBatch& batch) {
  FrameBuffer spare = std::move(batch.frames);
  batch = std::move(queued_);
  queued_ = {.frames = std::move(spare), .end_position = batch.end_position};
}

void WriteBacklog::NoteAbandoned(FrameCounts counts, const absl::Status& cause) {
  last_fault_ = cause;
  const bool is_first_drop = losses_.write_loss().records == 0 && counts.records > 0;
  if (is_first_drop) health_.Report(DroppingError(cause));
  losses_.NoteAbandoned(counts, cause.message());
}

void WriteBacklog::NoteFailedSync(const absl::Status& cause) {
  last_fault_ = cause;
  health_.Report(cause);
}

bool WriteBacklog::SetHealth(const absl::Status& health) {
  if (!health.ok()) losses_.NoteLapse();
  losses_.Publish(sequence_);
  return health_.Set(health);
}

void WriteBacklog::AddRemovalNote(const std::string& text) {
  health_.Report(absl::DataLossError(text));
  AddEvent(EncodeOwnMessage({.kind = TypedRecord::NOTE, .stream = "segment_removed", .text = text}),
           /*values=*/1);
}

void WriteBacklog::AddDueLossRecords() {
  if (health_.ok()) AddLossRecords(losses_.TakeDue());
}

void WriteBacklog::AddLossRecords(const std::vector<Loss>& losses) {
  for (const Loss& loss : losses) {
    AddFrame(EncodeOwnMessage({.kind = TypedRecord::LOSS,
                               .node = loss.node,
                               .text = loss.Describe(),
                               .dropped = loss.records}));
    ++stats_.values;
    queued_.counts.reported_drops += loss.records;
  }
}

// Returns the event, with the next sequence number.
std::string WriteBacklog::EncodeOwnMessage(const MessageFields& message) {
  std::string event;
  EncodeMessage({ToWallTime(options_.clock->Now()), last_step_}, message, event);
  SetSequence(++sequence_, event);
  return event;
}

}  // namespace graphtap
