#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace graphtap {

inline constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";

// Returns the text in a file's `contents`, which is all of it but a byte order mark. Fails with an
// error that names the cause if the file was saved as UTF-16.
absl::StatusOr<absl::string_view> TextOfFile(absl::string_view contents);

// Reads a local file and returns TextOfFile() of it. An error names the path.
absl::StatusOr<std::string> ReadTextFile(const std::string& path, uint64_t max_bytes);

bool IsValidUtf8(absl::string_view text);

// Puts U+FFFD in place of each invalid sequence.
std::string ToValidUtf8(absl::string_view text);

// Returns text that cannot command a terminal: control characters other than those in `kept`,
// direction overrides and invalid UTF-8 become escapes such as \x1b.
std::string EscapeControls(absl::string_view text, absl::string_view kept = "");

// Returns the index of `text` among the choices, in any letter case.
absl::StatusOr<size_t> ParseChoice(absl::string_view text,
                                   std::span<const absl::string_view> choices);

// Returns "; did you mean 'a' or 'b'?" with the `known` names nearest to `name`, or "" if none is
// near.
std::string DidYouMean(absl::string_view name, std::span<const absl::string_view> known);

}  // namespace graphtap
