#include "proto/segment_name.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>

namespace graphtap {
namespace {

constexpr absl::string_view kPrefix = "events.out.tfevents.";
constexpr absl::string_view kArchivePrefix = "archive.";
constexpr absl::string_view kArchiveSuffix = ".zst";
constexpr absl::string_view kSummaryPrefix = "summary.";
constexpr int kDigits = 10;

}  // namespace

std::optional<SegmentName> SegmentName::Parse(absl::string_view name) {
  SegmentName parsed;
  if (absl::SimpleAtoi(absl::ClippedSubstr(name, kPrefix.size(), kDigits), &parsed.unix_seconds) &&
      absl::SimpleAtoi(absl::ClippedSubstr(name, kPrefix.size() + kDigits + 1, kDigits),
                       &parsed.index) &&
      parsed.ToString() == name) {
    return parsed;
  }
  return std::nullopt;
}

std::string SegmentName::ToString() const {
  return absl::StrFormat("%s%0*d.%0*d.graphtap", kPrefix, kDigits, unix_seconds, kDigits, index);
}

std::string SegmentName::ToGuestString(absl::string_view guest) const {
  return absl::StrFormat("%s%0*d.%s.%0*d", kPrefix, kDigits, unix_seconds, guest, kDigits, index);
}

std::optional<SegmentName> SegmentName::ParseArchive(absl::string_view name) {
  if (!absl::ConsumePrefix(&name, kArchivePrefix) || !absl::ConsumeSuffix(&name, kArchiveSuffix))
    return std::nullopt;
  return Parse(absl::StrCat(kPrefix, name));
}

std::string SegmentName::ToArchiveString() const {
  return absl::StrCat(kArchivePrefix, ToString().substr(kPrefix.size()), kArchiveSuffix);
}

std::optional<SegmentName> SegmentName::ParseSummary(absl::string_view name) {
  if (!absl::ConsumePrefix(&name, kSummaryPrefix)) return std::nullopt;
  return Parse(absl::StrCat(kPrefix, name));
}

std::string SegmentName::ToSummaryString() const {
  return absl::StrCat(kSummaryPrefix, ToString().substr(kPrefix.size()));
}

std::optional<std::string> SummaryPathOf(const std::string& path) {
  const size_t name_start = path.rfind('/') + 1;
  const std::optional<SegmentName> name = SegmentName::Parse(path.substr(name_start));
  if (!name) return std::nullopt;
  return path.substr(0, name_start) + name->ToSummaryString();
}

bool IsEventFileName(absl::string_view name) { return absl::StrContains(name, "tfevents"); }

}  // namespace graphtap
