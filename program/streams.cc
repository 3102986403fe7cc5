#include "program/streams.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "base/text.h"
#include "base/units.h"

namespace graphtap {

absl::Status WriteOutput(absl::string_view bytes, Output output) {
  std::string escaped;
  if (output == Output::kPlain && OutputIsTerminal()) {
    // JSON may hold a bare DEL, and the usual escape for that, \x7f, would not be valid JSON.
    escaped = EscapeControls(absl::StrReplaceAll(bytes, {{"\x7f", "\\u007f"}}), "\n");
    bytes = escaped;
  }
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(STDOUT_FILENO, bytes.data(), bytes.size()));
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {  // Some parents leave their pipes non-blocking.
      pollfd room{STDOUT_FILENO, POLLOUT};
      poll(&room, 1, -1);
    } else {
      return errno == EPIPE ? absl::CancelledError()
                            : absl::ErrnoToStatus(errno, "cannot write the output");
    }
  }
  return absl::OkStatus();
}

absl::Status Say(absl::string_view text) { return WriteOutput(EscapeControls(text, "\n") + "\n"); }

absl::Status DrainIfLarge(std::string& bytes, Output output) {
  if (bytes.size() < 64 * kKiB) return absl::OkStatus();
  absl::Status status = WriteOutput(bytes, output);
  bytes.clear();
  return status;
}

absl::Status CheckStdout() {
  if (std::ferror(stdout) == 0) return absl::OkStatus();
  pollfd output{STDOUT_FILENO, 0};
  return poll(&output, 1, 0) > 0 ? absl::CancelledError()
                                 : absl::DataLossError("cannot write the output");
}

bool OutputIsTerminal() {
  static const bool kIsTerminal = isatty(STDOUT_FILENO) != 0;
  return kIsTerminal;
}

bool OutputHasColor() {
  const char* const no_color = std::getenv("NO_COLOR");
  return OutputIsTerminal() && (no_color == nullptr || *no_color == '\0');
}

void Warn(absl::string_view message) {
  // In a terminal, the line first erases any progress line.
  const std::string line = absl::StrCat(isatty(STDERR_FILENO) != 0 ? "\r\x1b[K" : "",
                                        "graphtap: ", EscapeControls(message), "\n");
  (void)std::fputs(line.c_str(), stderr);
}

}  // namespace graphtap
