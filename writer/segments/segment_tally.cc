#include "writer/segments/segment_tally.h"

#include "base/status.h"
#include "graphtap/proto/event.pb.h"
#include "graphtap/proto/record_reader.h"
#include "proto/wire.h"

namespace graphtap {

void SegmentTally::Count(absl::string_view payload) try {
  using proto::Event;
  using proto::TypedRecord;
  ++records;
  double wall_time = 0;
  int64_t step = 0;
  std::optional<int64_t> run_step;
  for (WireReader event(payload); event.Next();) {
    switch (event.key()) {
      case Fixed64Field(Event::kWallTimeFieldNumber):
        wall_time = event.GetFixed<double>();
        break;
      case VarintField(Event::kStepFieldNumber):
        step = event.GetVarint<int64_t>();
        break;
      case BytesField(Event::kFileVersionFieldNumber):
        return;  // A header belongs to no step.
      case BytesField(Event::kTypedRecordFieldNumber):
        for (WireReader record(event.GetBytes()); record.Next();) {
          if (record.key() == Fixed64Field(TypedRecord::kSequenceFieldNumber)) {
            last_sequence = std::max(last_sequence, record.GetFixed<uint64_t>());
          } else if (record.key() == VarintField(TypedRecord::kRunStepFieldNumber)) {
            run_step = record.GetVarint<int64_t>();
          } else {
            record.Skip();
          }
        }
        break;
      default:
        event.Skip();
    }
  }
  min_step = std::min(min_step, step);
  max_step = std::max(max_step, step);
  last_run_step = std::max(last_run_step, run_step.value_or(step));
  min_wall_time = std::min(min_wall_time, wall_time);
  max_wall_time = std::max(max_wall_time, wall_time);
} catch (const MalformedMessage&) {
  return;  // A record that is no Event has no place in the ranges.
}

proto::FinishedSegment SegmentTally::Finish(const std::string& name) const {
  proto::FinishedSegment segment;
  segment.set_name(name);
  segment.set_bytes(bytes);
  segment.set_records(records);
  segment.set_last_sequence(last_sequence);
  if (min_step <= max_step) {
    proto::FinishedSegment::Range& range = *segment.mutable_range();
    range.set_min_step(min_step);
    range.set_max_step(max_step);
    range.set_min_wall_time(min_wall_time);
    range.set_max_wall_time(max_wall_time);
    if (last_run_step != max_step) segment.set_last_run_step(last_run_step);
  }
  return segment;
}

absl::StatusOr<SegmentTally> TallySegment(ReadableFile& file) {
  SegmentTally tally;
  RecordReader reader(&file, {.trust_lengths = true});
  RecordBatch batch;
  while (!batch.end) {
    RETURN_IF_ERROR(reader.Read(batch));
    for (const Record& record : batch.records) tally.Count(record.payload);
  }
  tally.bytes = reader.offset() + batch.end->truncated_bytes;
  return tally;
}

}  // namespace graphtap
