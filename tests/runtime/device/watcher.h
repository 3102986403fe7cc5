#pragma once

#include "graphtap/runtime/taps.h"
#include "tests/runtime/run_graph.h"

namespace graphtap {

// Runs one step with taps or checks, and writes down what they say.
class StepWatcher final : public Listener {
 public:
  // Returns the last fetch, or the error.
  std::string Run(const GraphBuilder& builder, const SessionOptions& options, const StepSpec& spec,
                  const std::vector<Tensor>& feeds, const std::vector<Tap>& taps = {}) {
    const auto graph = Must(builder.Build());
    if (!session) session.emplace(graph, options);
    plan = Must(session->Prepare(Must(AddTaps(graph, spec, taps))));
    return RunAgain(feeds);
  }

  std::string RunAgain(const std::vector<Tensor>& feeds) {
    Listener* const self = this;
    const auto results = plan->RunWith(feeds, {.listeners = {&self, 1}, .step = step++});
    if (!results.ok()) return results.status().ToString();
    return results->empty() ? "" : Show(results->back());
  }

  std::vector<std::string> TakeLines() { return std::exchange(lines, {}); }

  void OnPrint(const PrintEvent& print) override {
    lines.push_back(absl::StrCat(print.node, " says ", print.text));
  }
  void OnTap(const TapEvent& tap) override {
    if (!tap.breach.empty()) lines.emplace_back(tap.breach);
    if (!tap.is_due || tap.as == Tap::As::kPrint) return;
    lines.push_back(
        absl::StrCat(tap.tag, tap.is_too_large ? " is too large: " : ": ",
                     tap.value.has_value() ? Show(tap.value) : tap.statistics.ToString()));
  }
  void OnNumerics(const NumericsEvent& numerics) override {
    lines.push_back(absl::StrCat(numerics.node, ": ", numerics.text));
  }

  std::optional<Session> session;
  std::unique_ptr<Plan> plan;
  std::vector<std::string> lines;
  int64_t step = 0;
};

}  // namespace graphtap
