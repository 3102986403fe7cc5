#pragma once

#include <memory>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include "graphtap/proto/manifest.pb.h"
#include "graphtap/reader/filter.h"

namespace re2 {
class RE2;
}

namespace graphtap {

// A Filter, ready to apply. Not thread-safe.
class Matcher {
 public:
  static absl::StatusOr<Matcher> Create(const Filter& filter);

  bool WantsRun(absl::string_view run) const;

  // False if, by its ranges, nothing in the segment can pass.
  bool WantsSegment(const proto::FinishedSegment& segment) const;

  // Removes the values that do not pass.
  void Apply(std::vector<Value>& values);

 private:
  using Verdicts = absl::flat_hash_map<std::string, bool>;

  explicit Matcher(Filter filter) : filter_(std::move(filter)) {}
  bool Wants(const Value& value);
  bool Greps(const Value& value) const;

  Filter filter_;
  std::shared_ptr<const re2::RE2> grep_;
  Verdicts tag_verdicts_;
  Verdicts node_verdicts_;
};

}  // namespace graphtap
