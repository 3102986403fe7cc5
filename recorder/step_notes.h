#pragma once

#include <string>
#include <vector>

#include "graphtap/runtime/taps.h"

namespace graphtap {

// Listens to a step, and keeps what is needed to explain its failure or to run it again.
struct StepNotes : Listener {
  struct Draw {
    std::string node;
    RandomDraw start;
  };

  void Clear();

  // `error` is what the step returned. An op's error may quote its inputs, so this masks everything
  // that could have come from them. What the graph itself says, as in an assertion, stays.
  absl::Status WithoutValues(const absl::Status& error) const;

  // Whether an assertion or a CheckNumerics of the graph's own failed.
  bool has_check_failed() const { return has_check_failed_; }

  void OnFailure(const FailureEvent& failure) override;
  void OnError(const ErrorEvent& error) override;
  void OnTap(const TapEvent& tap) override;
  void OnNumerics(const NumericsEvent& numerics) override;
  void OnDraw(absl::string_view node, RandomDraw& draw) override;

  std::string failed_node;
  std::string site;
  std::string culprit;        // The node that made the first NaN or infinity.
  std::optional<Tap> breach;  // The tap that failed the step, or else the first to leave its range.
  std::vector<Draw> draws;
  bool has_lost_draws = false;

 private:
  // A numerics check has named the node to blame, which is not always the node that was running.
  bool is_final_ = false;
  bool has_check_failed_ = false;
  std::string op_message_;
  std::optional<std::string> plain_message_;  // The op's message without values, if it gave one.
  bool has_string_input_ = false;
};

}  // namespace graphtap
