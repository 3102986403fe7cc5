#pragma once

#include <map>
#include <set>

#include "cli/logs/reporter.h"

namespace graphtap {

// What --request selects. Taps and fetches carry no id, so it takes a pass of its own to learn
// which steps' values belong to the requests.
class RequestStory {
 public:
  // Makes that pass, if the filter names requests. It then has reported all damage, and has put a
  // range of steps in place of the ids, so read with `options` and ask Holds() of each value.
  absl::Status Find(const LogListing& listing, ReadOptions& options, Reporter& reporter);

  // Thread-safe.
  bool Holds(const Batch& batch, const Value& value) const;

 private:
  std::set<std::string, std::less<>> ids_;
  std::map<std::string, std::set<int64_t>> steps_;  // By run.
};

}  // namespace graphtap
