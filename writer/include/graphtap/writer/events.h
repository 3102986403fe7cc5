// For programs that copy or rewrite logs, and so must give each event its original time. Pass the
// events to RunWriter::Append(). To record new values, use RunWriter::Write() instead.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <absl/status/status.h>
#include <absl/strings/string_view.h>

namespace graphtap {

class RunWriter;
class TextMirror;

// When an event happened.
struct EventStamp {
  double wall_time = 0;  // Seconds since 1970.
  int64_t step = 0;
};

// Sets `out` to the serialized Event that starts each of graphtap's segments, and that tells
// TensorBoard the file's version. A RunWriter adds this event itself.
void EncodeHeader(double wall_time, std::string& out);

// Sets `out` to a serialized Event that holds `summary`, a serialized TensorFlow Summary.
void EncodeSummary(EventStamp stamp, absl::string_view summary, std::string& out);

// TensorBoard cannot read graphtap's records of prints and failures, so a run also holds mirrors:
// events that repeat each step's messages as text. graphtap's reader skips them. A StepWriter
// writes its own mirrors, and this class writes them for messages that a program copies. Not
// thread-safe.
//
//   MirrorWriter mirrors(run.get());
//   for (const Value& print : prints) {
//     mirrors.Add({print.wall_time, print.step}, print.tag, print.text);
//     run->Append(print.record);
//   }
//   mirrors.Flush();
class MirrorWriter {
 public:
  // `run` must outlive this.
  explicit MirrorWriter(RunWriter* run);

  // Discards what was added since the last Flush().
  ~MirrorWriter();

  // Adds a line to the text under `tag`. If the step differs from that of the previous call, this
  // flushes first, and returns the error if that fails.
  absl::Status Add(EventStamp stamp, absl::string_view tag, absl::string_view line);

  // Appends one event with all the lines that were added since the last flush, if there are any.
  absl::Status Flush();

 private:
  RunWriter& run_;
  const std::unique_ptr<TextMirror> text_;
  EventStamp stamp_;  // Of the last line.
  std::string event_;
};

}  // namespace graphtap
