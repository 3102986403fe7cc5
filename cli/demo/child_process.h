#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace graphtap {

// A program that gets SIGTERM when this process ends, however that happens. It is in a session of
// its own, so that Ctrl-C reaches only this process, which can then stop its children in order.
class ChildProcess {
 public:
  // `arguments[0]` is the program's path. If `error_file` is not empty, its stderr goes there.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(std::vector<std::string> arguments,
                                                             const std::string& error_file = "");

  ChildProcess(const ChildProcess&) = delete;

  // Sends SIGTERM, and waits for the program to end.
  ~ChildProcess();

  bool HasEnded();

  // Whether it has ended with the exit status 0.
  bool has_succeeded() const { return pid_ < 0 && wait_status_ == 0; }

 private:
  explicit ChildProcess(pid_t pid) : pid_(pid) {}

  pid_t pid_;  // -1 once the program has ended.
  int wait_status_ = 0;
};

}  // namespace graphtap
