#pragma once

#include <map>
#include <set>

#include "cli/logs/reporter.h"

namespace graphtap {

// The values that --request selects. Taps and fetches carry no request id, so it takes an extra
// pass over the log to learn which steps belong to the requests.
class RequestSelection {
 public:
  // Makes that pass, if the filter names requests. It reports all damage, and replaces the ids in
  // the filter with a range of steps. Then read with `options`, and ask Contains() of each value.
  absl::Status Find(const LogListing& listing, ReadOptions& options, Reporter& reporter);

  // Returns true for every value if the filter named no request. Thread-safe.
  bool Contains(const Batch& batch, const Value& value) const;

 private:
  std::set<std::string, std::less<>> ids_;
  std::map<std::string, std::set<int64_t>> steps_;  // By run.
};

}  // namespace graphtap
