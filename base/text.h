#pragma once

#include <span>
#include <string>

#include <absl/status/status.h>
#include <absl/strings/string_view.h>

namespace graphtap {

inline constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";

// An error that names the cause if a file's `contents` were saved as UTF-16.
absl::Status RefuseUtf16(absl::string_view contents);

bool IsValidUtf8(absl::string_view text);

// Puts U+FFFD in place of each invalid sequence.
std::string ToValidUtf8(absl::string_view text);

// Returns text that cannot command a terminal: control characters other than those in `kept`,
// direction overrides and invalid UTF-8 become escapes such as \x1b.
std::string EscapeControls(absl::string_view text, absl::string_view kept = "");

// Returns "; did you mean 'a' or 'b'?" with the `known` names nearest to `name`, or "" if none is
// near.
std::string DidYouMean(absl::string_view name, std::span<const absl::string_view> known);

}  // namespace graphtap
