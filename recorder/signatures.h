#pragma once

#include <map>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace graphtap {

inline constexpr const char* kDefaultSignature = "serving_default";

// Looks up a signature of a model, or an input or output of a signature. An error lists the keys.
template <typename Value>
absl::StatusOr<Value> FindByKey(const std::map<std::string, Value>& map, absl::string_view what,
                                const std::string& key) {
  if (map.contains(key)) return map.at(key);
  const auto add_key = [](std::string* out, const auto& entry) { *out += entry.first; };
  return absl::NotFoundError(
      absl::StrCat("there is no ", what, " '", key, "'",
                   map.empty() ? ", nor any other"
                               : "; there is '" + absl::StrJoin(map, "', '", add_key) + "'"));
}

}  // namespace graphtap
