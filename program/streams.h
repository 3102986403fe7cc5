// Standard output and standard error.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/string_view.h>

namespace graphtap {

enum class Output : uint8_t {
  kPlain,    // In a terminal, all control characters except line breaks get escaped.
  kColored,  // The text has our own colour codes, and all else in it is escaped already.
};

// Writes to standard output, unbuffered. Returns CANCELLED if the reader of a pipe has gone.
absl::Status WriteOutput(absl::string_view bytes, Output output = Output::kPlain);

// Writes `text` and a line break. Control characters other than line breaks are escaped.
absl::Status Say(absl::string_view text);

// Writes `bytes` and clears it, if it has grown large.
absl::Status DrainIfLarge(std::string& bytes, Output output = Output::kPlain);

// Returns the error, as WriteOutput() would give it, of any write through C's stdout that failed.
absl::Status CheckStdout();

bool OutputIsTerminal();

// Returns true if standard output is a terminal and NO_COLOR is not set.
bool OutputHasColor();

// Writes "graphtap: MESSAGE" to standard error, with control characters escaped.
void Warn(absl::string_view message);

}  // namespace graphtap
