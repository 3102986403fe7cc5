#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <absl/strings/string_view.h>

#include "graphtap/base/number.h"

namespace graphtap {

enum class Kind : uint8_t {
  kPrint,
  kAssert,
  kScalar,
  kHistogram,
  kText,
  kImage,
  kAudio,
  kTensor,
  kGraph,
  kRequest,
  kNumerics,
  kOther,
  kChange,      // A job started, stopped, loaded a version or was told to do something.
  kProfile,     // Sketches of a model's tensors over a window of time; see drift.h.
  kComparison,  // How a shadow's answers differed.
};

// Returns "print", "assert" and so on, in the order of the enum.
std::span<const absl::string_view> KindNames();
inline absl::string_view KindName(Kind kind) { return KindNames()[static_cast<size_t>(kind)]; }
std::optional<Kind> ParseKind(absl::string_view name);

// One thing that a log says: a value of a summary, a print, a graph. Strings may hold any bytes,
// and last as long as their batch. contents.h decodes what is not here.
struct Value {
  // What `encoded` is.
  enum class Encoding : uint8_t {
    kNone,
    kSummaryValue,
    kTypedRecord,
    kGraphDef,
    kMetaGraphDef,
    kExample
  };

  // Returns the scalar, with the digits of an integer that no double holds.
  Number number() const { return {scalar, remainder, is_float32}; }

  uint64_t offset = 0;  // Of the record in its file.
  double wall_time = 0;
  int64_t step = 0;
  Kind kind = Kind::kOther;
  Encoding encoding = Encoding::kNone;
  bool is_float32 = false;  // The scalar was stored as one, and has no more digits than that.
  int16_t remainder = 0;    // What `scalar` lacks of an integer beyond 2^53.
  double scalar = 0;

  absl::string_view tag;   // A print's is "print/NODE", as in TensorBoard.
  absl::string_view text;  // Of a text value with several strings, the first.

  // Only in graphtap's typed records.
  uint64_t sequence = 0;
  uint64_t dropped = 0;  // Under the tag "dropped": how many records the writer had to drop.
  absl::string_view node;
  absl::string_view stream;
  absl::string_view request_id;  // Also of a value that has a graph's step.

  // A tf.summary op gave `step`, which then says nothing about the step of the run.
  bool has_graph_step = false;

  // Its step ended before an earlier step did, so the values that follow may have lower steps.
  bool is_out_of_turn = false;

  absl::string_view encoded;
  absl::string_view record;  // The whole payload.
};

// Returns whether the value says that something went wrong. This is the one definition of a failure
// in a log, which `cat --failures` and the dashboard share. A failure is
// - a failed assertion or numerics check, or any other error of a step;
// - a request that was answered with an error, whether the caller or the server was at fault, or
//   with a NaN or an infinity;
// - a scalar that is NaN or infinite, whoever wrote it;
// - a model that did not load, or a canary that was rolled back;
// - a note of a bad row, a crash, a fault on a GPU, or a segment that was lost;
// - a loss of records, unless `max_prints_per_second` asked for it.
// A black box is not a failure: it goes with one, which has a record of its own.
//
// Summaries store the result, so a change to this needs a new version of their format.
bool IsFailure(const Value& value);

// Returns whether values of this kind are read as lines of text, rather than charted by step.
bool IsMessage(Kind kind);

}  // namespace graphtap
