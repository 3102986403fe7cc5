// From tensors and taps to the values that a run stores.
#pragma once

#include <map>

#include "graphtap/runtime/taps.h"
#include "graphtap/writer/summary.h"

namespace graphtap {
namespace proto {
class Statistics;
}

// Adds a fetched tensor to a summary: a scalar as a scalar, a serialized Summary as it is, text as
// text, complex numbers as a tensor, and anything else as a histogram.
void AddFetch(const std::string& name, const Tensor& tensor, Summary& summary);

void Describe(const Statistics& statistics, proto::Statistics& message);

// What the taps saw in one step. A run has room for one value of a tag in a step, so over the
// iterations of a loop, statistics are merged, histograms are joined, and the last tensor is kept.
class TapValues {
 public:
  struct Seen {
    Tap::As as = Tap::As::kStatistics;
    bool is_due = false;
    bool is_too_large = false;
    bool is_breached = false;
    Statistics statistics;
    Tensor tensor;
    std::vector<double> samples;
  };
  // Two taps may see one tensor in two ways.
  using ByTag = std::map<std::pair<std::string, Tap::As>, Seen>;

  // Returns whether this is the tap's first breach in the step.
  bool Add(const TapEvent& tap);

  void AddTo(Summary& summary) const;

  const ByTag& by_tag() const { return by_tag_; }
  void Clear() { by_tag_.clear(); }

 private:
  ByTag by_tag_;
};

}  // namespace graphtap
