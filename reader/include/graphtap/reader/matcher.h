#pragma once

#include <memory>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include "graphtap/reader/filter.h"

namespace re2 {
class RE2;
}

namespace graphtap {

// Applies a Filter to values that have been read already. A LogReader needs none: give it the
// filter in its options. Not thread-safe.
class Matcher {
 public:
  // Fails if the filter's `grep` is not a valid expression.
  static absl::StatusOr<Matcher> Create(const Filter& filter);

  // The filter's `runs` are checked apart from the rest. A value does not know its run, and the
  // functions below need it only for the filter's `request_steps`.
  bool WantsRun(absl::string_view run) const;
  bool Wants(const Value& value, absl::string_view run = "");

  // Removes the values that do not pass.
  void Apply(std::vector<Value>& values, absl::string_view run = "");

  // Whether the tag passes the filter's `tags`.
  bool WantsTag(absl::string_view tag);

  const Filter& filter() const { return filter_; }

 private:
  // Whether each name that was seen matched, since a log repeats a few names many times.
  using MatchCache = absl::flat_hash_map<std::string, bool>;

  explicit Matcher(Filter filter);
  bool WantsKind(Kind kind) const;
  bool BelongsToRequests(const Value& value, absl::string_view run) const;
  bool HasWantedId(const Value& value) const;
  bool MatchesGrep(const Value& value) const;

  Filter filter_;  // Its `requests` are sorted.
  std::shared_ptr<const re2::RE2> grep_;
  MatchCache tag_matches_;
  MatchCache node_matches_;
};

}  // namespace graphtap
