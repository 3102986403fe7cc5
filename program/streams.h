// Standard output and standard error.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/string_view.h>

namespace graphtap {

enum class Output : uint8_t {
  kPlain,    // If it goes to a terminal, its control characters are escaped, but for line breaks.
  kPainted,  // It has our own colours, and all else in it is escaped already.
};

// Unbuffered. CANCELLED if the reader of a pipe has gone.
absl::Status WriteOutput(absl::string_view bytes, Output output = Output::kPlain);

// Writes a line, or several, with other control characters escaped.
absl::Status Say(absl::string_view text);

// Writes `bytes` and clears it, if it has grown large.
absl::Status DrainIfLarge(std::string& bytes, Output output = Output::kPlain);

// The same verdict on what others wrote through C's stdout.
absl::Status CheckStdout();

bool OutputIsTerminal();

// In a terminal, unless NO_COLOR is set.
bool OutputHasColor();

// "graphtap: MESSAGE" on standard error, with control characters escaped.
void Warn(absl::string_view message);

}  // namespace graphtap
