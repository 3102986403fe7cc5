#include "graphtap/reader/matcher.h"

#include <fnmatch.h>

#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include "base/status.h"
#include "graphtap/reader/contents.h"

namespace graphtap {
namespace {

// A name such as "loss[0]" matches itself too.
bool MatchesAny(const std::vector<std::string>& patterns, const std::string& name) {
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
         });
}

bool MatchesAny(const std::vector<std::string>& patterns, absl::string_view name,
                absl::flat_hash_map<std::string, bool>& cache) {
  constexpr size_t kMaxCachedNames = 65536;
  if (cache.size() > kMaxCachedNames) cache.clear();
  const auto [entry, is_new] = cache.try_emplace(name);
  if (is_new) entry->second = !name.empty() && MatchesAny(patterns, entry->first);
  return entry->second;
}

bool BelongsToAny(const std::vector<std::string>& ids, const Value& value) {
  const auto is_wanted = [&](absl::string_view id) { return std::ranges::count(ids, id) > 0; };
  return !value.request_id.empty() &&
         (is_wanted(value.request_id) || std::ranges::any_of(DecodeBatch(value), is_wanted));
}

}  // namespace

std::string EscapePattern(absl::string_view name) {
  return absl::StrReplaceAll(name, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

absl::StatusOr<Matcher> Matcher::Create(const Filter& filter) {
  Matcher matcher(filter);
  if (!filter.grep.empty()) {
    matcher.grep_ = std::make_shared<RE2>(filter.grep, RE2::Quiet);
    if (!matcher.grep_->ok())
      return InvalidArgument("bad regular expression: ", matcher.grep_->error());
  }
  return matcher;
}

bool Matcher::WantsRun(absl::string_view run) const {
  return MatchesAny(filter_.runs, std::string(run));
}

void Matcher::Apply(std::vector<Value>& values) {
  if (filter_ == Filter()) return;
  std::erase_if(values, [&](const Value& value) { return !Wants(value); });
}

bool Matcher::Wants(const Value& value) {
  if (value.step < filter_.min_step || value.step > filter_.max_step ||
      value.wall_time < filter_.min_wall_time || value.wall_time > filter_.max_wall_time) {
    return false;
  }
  return (filter_.kinds.empty() ||
          std::ranges::find(filter_.kinds, value.kind) != filter_.kinds.end()) &&
         (filter_.tags.empty() || MatchesAny(filter_.tags, value.tag, tag_matches_)) &&
         (filter_.nodes.empty() || MatchesAny(filter_.nodes, value.node, node_matches_)) &&
         (filter_.requests.empty() || BelongsToAny(filter_.requests, value)) &&
         (grep_ == nullptr || MatchesGrep(value));
}

bool Matcher::MatchesGrep(const Value& value) const {
  const auto matches = [&](absl::string_view text) {
    return RE2::PartialMatch({text.data(), text.size()}, *grep_);
  };
  return matches(value.text) || matches(value.tag) ||
         std::ranges::any_of(DecodeTexts(value), matches);
}

}  // namespace graphtap
