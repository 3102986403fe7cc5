#include "base/status.h"
#include "graphtap/writer/events.h"
#include "graphtap/writer/run_writer.h"
#include "writer/event_encoding.h"
#include "writer/text_mirror.h"

namespace graphtap {

MirrorWriter::MirrorWriter(RunWriter* run) : run_(*run), text_(std::make_unique<TextMirror>()) {}

MirrorWriter::~MirrorWriter() = default;

absl::Status MirrorWriter::Add(EventStamp stamp, absl::string_view tag, absl::string_view line) {
  if (stamp.step != stamp_.step) RETURN_IF_ERROR(Flush());
  stamp_ = stamp;
  text_->Add(tag, /*node=*/"", line, "\n");
  return absl::OkStatus();
}

absl::Status MirrorWriter::Flush() {
  const absl::string_view summary = text_->Take();
  if (summary.empty()) return absl::OkStatus();
  EncodeMirror(stamp_, summary, event_);
  return run_.Append(event_);
}

}  // namespace graphtap
