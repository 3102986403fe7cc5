#include "cli/logs/baseline_file.h"

#include "graphtap/base/clock.h"
#include "graphtap/base/file_system.h"
#include "graphtap/proto/event.pb.h"
#include "graphtap/writer/events.h"
#include "proto/frame.h"

namespace graphtap {

absl::Status WriteBaselineFile(const std::string& path, std::span<const std::string> profiles) {
  proto::Event event;
  event.set_wall_time(ToWallTime(SystemClock().Now()));
  std::string header;
  EncodeHeader(event.wall_time(), header);
  std::string contents = Frame(header);
  proto::TypedRecord& record = *event.mutable_typed_record();
  record.set_kind(proto::TypedRecord::PROFILE);
  record.set_stream("profile");
  record.set_text("a baseline");
  for (const std::string& profile : profiles) {
    record.set_report(profile);
    contents += Frame(event.SerializeAsString());
  }
  return WriteFile(LocalFileSystem(), path, contents, WriteMode::kCreate);
}

}  // namespace graphtap
