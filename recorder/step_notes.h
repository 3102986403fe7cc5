#pragma once

#include <string>
#include <vector>

#include "graphtap/runtime/taps.h"

namespace graphtap {

// Keeps what it takes to explain a step, or to run it again.
struct StepNotes : Listener {
  struct Draw {
    std::string node;
    RandomDraw start;
  };

  void Clear();

  // `error` is what the step returned. An op's error may quote its inputs, and this leaves out all
  // that could be theirs. What the graph itself says, as in an assertion, stays.
  absl::Status WithoutValues(const absl::Status& error) const;

  void OnFailure(const FailureEvent& failure) override;
  void OnError(const ErrorEvent& error) override;
  void OnTap(const TapEvent& tap) override;
  void OnNumerics(const NumericsEvent& numerics) override;
  void OnDraw(absl::string_view node, RandomDraw& draw) override;

  std::string failed_node;
  std::string site;
  std::string culprit;                                       // Who made the first NaN or infinity.
  std::optional<std::pair<std::string, Tap::Range>> breach;  // The first, with its tap's tag.
  std::vector<Draw> draws;
  bool has_lost_draws = false;

 private:
  bool is_final_ = false;  // A check has said who is to blame, which is not always who was running.
  bool has_check_failed_ = false;
  std::string op_message_;
  std::optional<std::string> plain_message_;  // The same without values, if its maker knew them.
  bool has_string_input_ = false;
};

}  // namespace graphtap
