// Finds the first computed tensor at which two versions of a model part, by tapping all of both.
#pragma once

#include <deque>
#include <map>

#include "graphtap/proto/profile.pb.h"
#include "recorder/comparison/difference.h"
#include "recorder/model.h"

namespace graphtap {

// Returns a node's or a tensor's name without the names of the calls around it, because each export
// of a model numbers those afresh.
std::string WithoutCalls(absl::string_view name);

// Hears a step of the first version and keeps its tensors, and then compares the second version's
// with them. Both steps need the tap below. What they print is thrown away, and does not count.
class PartingListener final : public Listener {
 public:
  static Tap EveryComputedTensor();

  PartingListener(Tolerance tolerance, uint64_t max_kept_bytes)
      : tolerance_(tolerance), max_kept_bytes_(max_kept_bytes) {}

  void StartSecond() { is_second_ = true; }

  void OnTap(const TapEvent& tap) override;
  void OnPrint(const PrintEvent& print) override;

  // Whether all of the first version's tensors were kept.
  bool is_whole() const { return kept_bytes_ <= max_kept_bytes_; }

  proto::Comparison::Parting parting;  // It has no source.
  std::string node;
  std::string description;  // This has statistics of the values.

 private:
  const Tolerance tolerance_;
  const uint64_t max_kept_bytes_;
  std::map<std::string, std::deque<Tensor>> kept_;
  uint64_t kept_bytes_ = 0;
  bool is_second_ = false;
};

// Does all of that for two steps that change no state, with plans of its own.
class PartingFinder {
 public:
  // Both models must outlive it.
  static absl::StatusOr<PartingFinder> Prepare(const Model& first, const StepSpec& first_step,
                                               const Model& second, const StepSpec& second_step);

  proto::Comparison::Parting Find(std::span<const Tensor> first_feeds,
                                  std::span<const Tensor> second_feeds, PartingListener listener,
                                  RunOptions options) const;

 private:
  std::unique_ptr<Plan> first_;
  std::unique_ptr<Plan> second_;
  SourceLines* sources_ = nullptr;
};

}  // namespace graphtap
