#include "store/object_name.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "graphtap/store/object_store.h"

namespace graphtap {

bool IsStoreUrl(absl::string_view path) {
  return absl::StartsWithIgnoreCase(path, "s3://") || absl::StartsWithIgnoreCase(path, "gs://");
}

absl::StatusOr<ObjectName> ObjectName::Parse(absl::string_view url) {
  const std::pair<std::string, absl::string_view> parts =
      absl::StrSplit(absl::ClippedSubstr(url, 5), absl::MaxSplits('/', 1));
  const auto is_plain = [](char byte) {
    return absl::ascii_isalnum(byte) || absl::StrContains("-._", byte);
  };
  if (!IsStoreUrl(url) || parts.first.empty() || !absl::ascii_isalnum(parts.first[0]) ||
      !std::ranges::all_of(parts.first, is_plain))
    return InvalidArgument("'", url, "' is not an address such as s3://bucket/prefix");
  const absl::string_view key = parts.second.substr(0, parts.second.find_last_not_of('/') + 1);
  return ObjectName{absl::AsciiStrToLower(url.substr(0, 2)), parts.first, std::string(key)};
}

std::string ObjectName::ToString() const {
  return JoinPath(absl::StrCat(scheme, "://", bucket), key);
}

}  // namespace graphtap
