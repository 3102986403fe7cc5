// The bytes of the Events that the writer makes. Each Encode function replaces the contents of
// `out`.
#pragma once

#include <span>
#include <string>

#include "graphtap/base/number.h"
#include "graphtap/proto/event.pb.h"
#include "graphtap/writer/events.h"
#include "proto/wire.h"

namespace graphtap {

struct Message {
  proto::TypedRecord::Kind kind;
  absl::string_view node;
  absl::string_view stream;
  absl::string_view text;
  absl::string_view end = "\n";
  std::span<const std::string> tensors;
  uint64_t dropped = 0;
  std::span<const absl::string_view> request_ids;
  absl::string_view request;  // A serialized proto::Request.
  absl::string_view source;
  absl::string_view trace;
  absl::string_view numerics;  // Both are serialized.
  absl::string_view black_box;
};

void EncodeEnd(EventStamp stamp, std::string& out);
void EncodeScalar(EventStamp stamp, absl::string_view tag, Number number, std::string& out);
void EncodeGraph(double wall_time, absl::string_view graph_def, std::string& out);
void EncodeValues(EventStamp stamp, absl::string_view summary, std::string& out);
void EncodeMirror(EventStamp stamp, absl::string_view summary, std::string& out);
void EncodeGraphSummary(EventStamp stamp, absl::string_view summary, int64_t run_step,
                        std::span<const absl::string_view> request_ids, std::string& out);

// The event ends with its sequence number, which SetSequence fills in once the order is known.
void EncodeMessage(EventStamp stamp, const Message& message, std::string& out);
void SetSequence(uint64_t sequence, std::string& event);

// Of a serialized Summary.
uint64_t CountValues(absl::string_view summary);

// Both append a value to a serialized Summary. A scalar's tag is mended if it is not UTF-8, since
// one such tag stops TensorBoard; a text and its tag must be so already.
void AppendScalarValue(absl::string_view tag, Number number, std::string& summary);
void AppendTextValue(absl::string_view tag, absl::string_view text, std::string& summary);

}  // namespace graphtap
