// Remembers, during one step, where each tensor's NaNs and infinities came from.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "graphtap/runtime/taps.h"
#include "runtime/plan/body.h"
#include "runtime/plan/step.h"

namespace graphtap {

// Says where a NaN or an infinity came from. It is written down at once, while the op's inputs are
// at hand, and reported only if the number gets somewhere.
struct Finding {
  const Operation* failing = nullptr;  // The step's error names this op.
  std::string node;
  std::string op;
  std::vector<NumericsEvent::Input> inputs;
  std::string text;
  std::string text_without_values;
  bool was_computed = false;  // Otherwise a feed, a constant or a variable held it.
  int64_t order = 0;
};

class NumericsTrail {
 public:
  // Says how closely a tensor is tied to a finding, from the loosest tie to the closest.
  enum class Link : uint8_t {
    kTested,   // It is an integer or a bool that depends on the number, as IsNan's result does.
    kDecided,  // A NaN has spoilt it, as it does ArgMax's result and what that then picks.
    kHolds,
  };

  struct Mark {
    Tensor tensor;  // To hold it keeps its memory, by which it is known, from being used again.
    std::shared_ptr<const Finding> finding;
    Link link = Link::kHolds;
    bool has_nan = false;
  };

  // The first ops of `main` are the feeds.
  NumericsTrail(NumericsCheck check, const Body& main, std::span<const Tensor> feeds)
      : fails_(check == NumericsCheck::kFail), main_(main), feeds_(feeds) {}

  const Body& main() const { return main_; }
  std::span<const Tensor> feeds() const { return feeds_; }
  bool is_empty() const { return marks_.empty() && stored == nullptr; }
  bool has_reported() const { return has_reported_; }  // A step has at most one report.

  std::shared_ptr<const Finding> Keep(Finding finding);
  void Add(Mark mark);

  // Both return null if there is none. The pointer lasts until the next Add().
  const Mark* Find(const Tensor& tensor) const;
  const Mark* FindEarliest(std::span<const Tensor> tensors, Link loosest) const;

  // Tells the listeners. Returns an error if the check is to fail the step, unless that is about to
  // fail by itself.
  absl::Status Report(const Finding& finding, Step& step, bool is_step_failing = false);

  // This is the finding of the last marked tensor that a list copied, and so did not keep the mark
  // of.
  std::shared_ptr<const Finding> stored;

 private:
  const bool fails_;
  const Body& main_;
  const std::span<const Tensor> feeds_;
  absl::flat_hash_map<const void*, Mark> marks_;
  size_t sweep_at_ = 0;
  int64_t elements_ = 0;
  int64_t sweep_at_elements_ = 0;
  int64_t finding_count_ = 0;
  bool has_reported_ = false;
};

// Returns what tells a tensor's elements from all others. It is null if there are none.
const void* IdentityOf(const Tensor& tensor);

}  // namespace graphtap
