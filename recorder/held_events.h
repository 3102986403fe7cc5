#pragma once

#include <functional>
#include <map>
#include <vector>

#include "graphtap/runtime/taps.h"

namespace graphtap {

// Keeps a step's events, such as its prints, until it is known whether or where to record them.
class HeldEvents final : public Listener {
 public:
  bool is_empty() const { return events_.empty(); }

  // Whether events were dropped, because the ones held had reached a limit on their size.
  bool has_overflowed() const;

  // Whether a tap's tensor left its range, or an op made a NaN or an infinity.
  bool has_failed_check() const { return has_failed_check_; }

  // Passes the events on, in their order.
  void Replay(Listener& listener) const;

  // Forgets the events of a step that will run again. Its prints no longer count towards `first_n`.
  void Discard();

  void OnPrint(const PrintEvent& print) override;
  void OnFailure(const FailureEvent& failure) override;
  void OnSummary(const SummaryEvent& summary) override;
  void OnTap(const TapEvent& tap) override;
  void OnNumerics(const NumericsEvent& /*numerics*/) override { has_failed_check_ = true; }

 private:
  bool HasRoom(size_t text_bytes);

  std::vector<std::function<void(Listener&)>> events_;
  std::map<std::atomic<int64_t>*, int64_t> limited_prints_;  // Keyed by PrintEvent::prints_left.
  size_t bytes_ = 0;
  bool has_failed_check_ = false;
};

}  // namespace graphtap
