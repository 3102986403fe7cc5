#include "base/text.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>
#include <utf8.h>

#include "base/status.h"
#include "graphtap/base/file_system.h"

namespace graphtap {
namespace {

bool IsControl(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x202a && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

void AppendEscape(uint32_t code, std::string& out) {
  if (code == '\n' || code == '\r' || code == '\t') {
    out += code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
  } else if (code < 0x80) {
    absl::StrAppendFormat(&out, "\\x%02x", code);
  } else {
    absl::StrAppendFormat(&out, "\\u%04x", code);
  }
}

// Levenshtein distance, ignoring case.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t change = absl::ascii_tolower(letter) == absl::ascii_tolower(b[j]) ? 0 : 1;
      const size_t best = std::min({diagonal + change, row[j] + 1, row[j + 1] + 1});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

}  // namespace

absl::StatusOr<absl::string_view> TextOfFile(absl::string_view contents) {
  if (absl::StartsWith(contents, "\xff\xfe") || absl::StartsWith(contents, "\xfe\xff")) {
    return absl::InvalidArgumentError("the file is UTF-16; save it as UTF-8");
  }
  return absl::StripPrefix(contents, kByteOrderMark);
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path, uint64_t max_bytes) {
  ASSIGN_OR_RETURN(const std::string contents, ReadFile(LocalFileSystem(), path, max_bytes));
  ASSIGN_OR_RETURN(const absl::string_view text, Within(path, TextOfFile(contents)));
  return std::string(text);
}

bool IsValidUtf8(absl::string_view text) {
  // Nearly all text is ASCII, which this loop recognises many bytes at a time.
  unsigned char bits = 0;
  for (const char byte : text) bits |= static_cast<unsigned char>(byte);
  return bits < 0x80 || utf8::is_valid(text.begin(), text.end());
}

std::string ToValidUtf8(absl::string_view text) {
  std::string valid;
  utf8::unchecked::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

std::string EscapeControls(absl::string_view text, absl::string_view kept) {
  std::string out;
  out.reserve(text.size());
  for (const char* at = text.begin(); at != text.end();) {
    for (const char* const valid_end = utf8::find_invalid(at, text.end()); at != valid_end;) {
      const char* const start = at;
      const uint32_t code = utf8::unchecked::next(at);
      if (IsControl(code) && !absl::StrContains(kept, *start)) {
        AppendEscape(code, out);
      } else {
        out.append(start, at);
      }
    }
    if (at != text.end()) absl::StrAppendFormat(&out, "\\x%02x", static_cast<uint8_t>(*at++));
  }
  return out;
}

absl::StatusOr<size_t> ParseChoice(absl::string_view text,
                                   std::span<const absl::string_view> choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (absl::EqualsIgnoreCase(text, choices[i])) return i;
  }
  return InvalidArgument("'", text, "' is not one of ", absl::StrJoin(choices, ", "));
}

std::string DidYouMean(absl::string_view name, std::span<const absl::string_view> known) {
  constexpr size_t kMaxLength = 256;  // The distance costs the product of the lengths.
  constexpr size_t kMaxSuggestions = 3;
  if (name.size() > kMaxLength) return "";
  const size_t limit = std::clamp<size_t>((name.size() + 1) / 3, 1, 4);

  std::vector<std::pair<size_t, absl::string_view>> near;
  for (const absl::string_view candidate : known) {
    if (candidate.size() > name.size() + limit || name.size() > candidate.size() + limit) continue;
    const size_t distance = EditDistance(name, candidate);
    if (distance <= limit) near.emplace_back(distance, candidate);
  }
  if (near.empty()) return "";
  std::ranges::sort(near);
  near.resize(std::min(near.size(), kMaxSuggestions));
  const auto append_name = [](std::string* out, const auto& entry) {
    absl::StrAppend(out, "'", entry.second, "'");
  };
  return absl::StrCat("; did you mean ", absl::StrJoin(near, " or ", append_name), "?");
}

}  // namespace graphtap
