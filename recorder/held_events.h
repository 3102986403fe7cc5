#pragma once

#include <functional>
#include <map>
#include <vector>

#include "graphtap/runtime/taps.h"

namespace graphtap {

// Keeps what a step says, for when it is not yet known whether or where to record it.
class HeldEvents final : public Listener {
 public:
  bool is_empty() const { return events_.empty(); }

  // Past a limit it keeps no more.
  bool has_overflowed() const;

  // A tap's condition broke, or a number was not finite.
  bool has_heard_trouble() const { return has_heard_trouble_; }

  void Replay(Listener& listener) const;

  // For a step that will run again: its prints then do not count towards `first_n`.
  void Discard();

  void OnPrint(const PrintEvent& print) override;
  void OnFailure(const FailureEvent& failure) override;
  void OnSummary(const SummaryEvent& summary) override;
  void OnTap(const TapEvent& tap) override;
  void OnNumerics(const NumericsEvent& /*numerics*/) override { has_heard_trouble_ = true; }

 private:
  bool HasRoom(size_t text_bytes);

  std::vector<std::function<void(Listener&)>> events_;
  std::map<std::atomic<int64_t>*, int64_t> limited_prints_;  // By PrintEvent::prints_left.
  size_t bytes_ = 0;
  bool has_heard_trouble_ = false;
};

}  // namespace graphtap
