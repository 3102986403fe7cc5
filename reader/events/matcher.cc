#include "graphtap/reader/matcher.h"

#include <fnmatch.h>

#include <absl/strings/match.h>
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

bool HasWantedHeaders(const Filter& filter, const RequestContext& context) {
  if (!filter.trace_ids.empty() && std::ranges::count(filter.trace_ids, context.trace_id) == 0)
    return false;
  return std::ranges::all_of(filter.headers, [&](const auto& wanted) {
    return std::ranges::any_of(context.headers, [&](const auto& sent) {
      return sent.first == wanted.first && std::ranges::count(wanted.second, sent.second) > 0;
    });
  });
}

bool IsWantedReply(const Filter& filter, const Value& value) {
  const std::optional<RequestOutcome> request = DecodeRequestOutcome(value);
  return request && filter.Admits(*request) &&
         (!filter.slower_than_seconds || request->seconds() > *filter.slower_than_seconds);
}

}  // namespace

std::string EscapePattern(absl::string_view name) {
  return absl::StrReplaceAll(name, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

Matcher::Matcher(Filter filter) : filter_(std::move(filter)) {
  std::ranges::sort(filter_.requests);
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

void Matcher::Apply(std::vector<Value>& values, absl::string_view run) {
  if (filter_ == Filter()) return;
  // This is what `export` and the tables ask for by default, and it needs none of the other tests.
  if (filter_ == Filter{.kinds = filter_.kinds}) {
    std::erase_if(values, [&](const Value& value) { return !WantsKind(value.kind); });
    return;
  }
  std::erase_if(values, [&](const Value& value) { return !Wants(value, run); });
}

bool Matcher::WantsKind(Kind kind) const {
  return filter_.kinds.empty() || std::ranges::find(filter_.kinds, kind) != filter_.kinds.end();
}

bool Matcher::WantsTag(absl::string_view tag) {
  return filter_.tags.empty() || MatchesAny(filter_.tags, tag, tag_matches_);
}

bool Matcher::Wants(const Value& value, absl::string_view run) {
  if (value.step < filter_.min_step || value.step > filter_.max_step ||
      value.wall_time < filter_.min_wall_time || value.wall_time > filter_.max_wall_time) {
    return false;
  }
  return WantsKind(value.kind) && WantsTag(value.tag) &&
         (filter_.nodes.empty() || MatchesAny(filter_.nodes, value.node, node_matches_)) &&
         (!filter_.NamesRequests() || BelongsToRequests(value, run)) &&
         (!filter_.AsksAboutReplies() || IsWantedReply(filter_, value)) &&
         (!filter_.only_failures || IsFailure(value)) && (grep_ == nullptr || MatchesGrep(value));
}

bool Matcher::BelongsToRequests(const Value& value, absl::string_view run) const {
  if (value.request_id.empty()) {
    if (filter_.request_steps == nullptr || value.encoding != Value::Encoding::kSummaryValue ||
        value.has_graph_step) {
      return false;
    }
    const auto steps = filter_.request_steps->find(run);
    return steps != filter_.request_steps->end() &&
           std::ranges::binary_search(steps->second, value.step);
  }
  if (!HasWantedId(value)) return false;
  return (filter_.trace_ids.empty() && filter_.headers.empty()) ||
         std::ranges::any_of(DecodeContexts(value), [&](const RequestContext& context) {
           return HasWantedHeaders(filter_, context);
         });
}

bool Matcher::HasWantedId(const Value& value) const {
  if (filter_.requests.empty() && filter_.request_prefixes.empty()) return true;
  const auto is_wanted = [&](absl::string_view id) {
    return std::binary_search(filter_.requests.begin(), filter_.requests.end(), id,
                              std::less<absl::string_view>()) ||
           std::ranges::any_of(filter_.request_prefixes, [&](const std::string& prefix) {
             return absl::StartsWith(id, prefix);
           });
  };
  return is_wanted(value.request_id) || std::ranges::any_of(DecodeBatch(value), is_wanted);
}

bool Matcher::MatchesGrep(const Value& value) const {
  const auto matches = [&](absl::string_view text) {
    return RE2::PartialMatch({text.data(), text.size()}, *grep_);
  };
  return matches(value.text) || matches(value.tag) ||
         std::ranges::any_of(DecodeTexts(value), matches) ||
         (filter_.describe != nullptr && matches(filter_.describe(value)));
}

}  // namespace graphtap
