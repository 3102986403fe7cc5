#pragma once

#include "graphtap/base/file_system.h"
#include "graphtap/runtime/session.h"

namespace graphtap {

// Writes a profile in the Trace Event format, which Perfetto and chrome://tracing open.
class TraceFile final : public Profiler {
 public:
  static absl::StatusOr<std::unique_ptr<TraceFile>> Create(const std::string& path);

  // Ends the file, so that a run that fails leaves a whole trace too.
  ~TraceFile() override { Close().IgnoreError(); }

  // Passes every event on to `also`, unless that is null.
  void set_also(Profiler* also) { also_ = also; }

  void OnOp(const Node& node, absl::Duration time) override;
  void OnSpan(const Node& node, const Span& span) override;

  absl::Status Close();

 private:
  explicit TraceFile(std::unique_ptr<WritableFile> file);
  void Flush();

  std::unique_ptr<WritableFile> file_;
  Profiler* also_ = nullptr;
  const absl::Duration origin_;
  std::string unwritten_;
  int64_t spans_ = 0;
  absl::Status status_;
};

}  // namespace graphtap
