#include "cli/logs/filter_flags.h"

#include "base/status.h"
#include "present/describe.h"
#include "program/streams.h"

namespace graphtap {
namespace {

void DeclareFilterKey(Flags& flags, const FilterKey& key, Filter& filter) {
  const auto set = [&filter, &key](const std::string& text) {
    RETURN_IF_ERROR(key.add(text, filter));
    if (!filter.grep.empty()) filter.describe = DescribeWithOrigin;
    if (key.name == absl::string_view("until") && filter.max_wall_time < filter.min_wall_time)
      Warn("--until is before --since, so nothing passes");
    return absl::OkStatus();
  };
  flags.Parsed(absl::StrCat("--", key.name), key.hint, set, key.help);
}

}  // namespace

const FilterKey& FindFilterKey(absl::string_view name) {
  const auto is_it = [&](const FilterKey& key) { return key.name == name; };
  const auto found = std::ranges::find_if(ValueFilterKeys(), is_it);
  return found != ValueFilterKeys().end() ? *found
                                          : *std::ranges::find_if(RequestFilterKeys(), is_it);
}

void DeclareFilterFlags(Flags& flags, std::initializer_list<absl::string_view> names,
                        Filter& filter) {
  for (const absl::string_view name : names) DeclareFilterKey(flags, FindFilterKey(name), filter);
}

void DeclareFilterFlags(Flags& flags, Filter& filter) {
  for (const FilterKey& key : ValueFilterKeys()) DeclareFilterKey(flags, key, filter);
  flags.Switch("--failures", filter.only_failures,
               "Only asserts, NaNs, errors, losses and requests that failed");
  for (const FilterKey& key : RequestFilterKeys()) DeclareFilterKey(flags, key, filter);
}

}  // namespace graphtap
