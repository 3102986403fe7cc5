// Serializes the Events that the writer makes, other than those in the public events.h. Each Encode
// function replaces the contents of `out`, and a `summary` is a serialized Summary.
#pragma once

#include <span>
#include <string>

#include "graphtap/base/number.h"
#include "graphtap/proto/event.pb.h"
#include "graphtap/writer/events.h"
#include "proto/wire.h"

namespace graphtap {

// A message is a typed record with a sequence number: a print, a failure, a request, a note and so
// on. event.proto describes its fields.
struct MessageFields {
  proto::TypedRecord::Kind kind;
  absl::string_view node;
  absl::string_view stream;
  absl::string_view text;
  absl::string_view end = "\n";
  std::span<const std::string> tensors;  // Each is serialized.
  uint64_t dropped = 0;
  std::span<const absl::string_view> request_ids;
  std::span<const absl::string_view> contexts;  // Each is serialized, and may be empty.
  absl::string_view request;                    // Serialized.
  absl::string_view source;
  absl::string_view trace;
  absl::string_view numerics;   // Serialized.
  absl::string_view black_box;  // Serialized.
};

// Encodes the record with which a closing writer saves the number of its last step.
void EncodeEnd(EventStamp stamp, std::string& out);

void EncodeScalar(EventStamp stamp, absl::string_view tag, Number number, std::string& out);
void EncodeGraph(double wall_time, absl::string_view graph_def, std::string& out);

// Encodes values that only graphtap's reader sees. TensorBoard gets them later, in a mirror.
void EncodeValues(EventStamp stamp, absl::string_view summary, std::string& out);

// Encodes values that only TensorBoard sees, because they repeat other records.
void EncodeMirror(EventStamp stamp, absl::string_view summary, std::string& out);

// Encodes values whose step, in `stamp`, the graph chose itself. `run_step` is the writer's own.
void EncodeGraphSummary(EventStamp stamp, absl::string_view summary, int64_t run_step,
                        std::span<const absl::string_view> request_ids,
                        std::span<const absl::string_view> contexts, std::string& out);

// Encodes a record that has neither a step nor a sequence number of its own. `last_step` is -1 in a
// run that has had no step.
void EncodeBetweenSteps(proto::TypedRecord::Kind kind, double wall_time, int64_t last_step,
                        absl::string_view tag, absl::string_view text, absl::string_view report,
                        std::string& out);

// The event ends with its sequence number, which SetSequence() fills in once the order is known.
void EncodeMessage(EventStamp stamp, const MessageFields& message, std::string& out);
void SetSequence(uint64_t sequence, std::string& event);

uint64_t CountValues(absl::string_view summary);

// Appends a scalar to `summary`. A tag that is not valid UTF-8 is made so, because TensorBoard
// stops reading a file at such a tag.
void AppendScalarValue(absl::string_view tag, Number number, std::string& summary);

// Appends a text to `summary`. The tag and the text must be valid UTF-8 already.
void AppendTextValue(absl::string_view tag, absl::string_view text, std::string& summary);

}  // namespace graphtap
