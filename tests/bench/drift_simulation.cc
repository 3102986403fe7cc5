// Counts the false alarms in 30 days of simulated traffic, and times the finding of real shifts.
// See docs/benchmarks.md.
#include <absl/strings/str_format.h>

#include "tests/support/simulated_traffic.h"

int main() {
  using graphtap::SimulatedTraffic;
  constexpr int kDay = SimulatedTraffic::kWindowsInADay;
  SimulatedTraffic traffic(/*columns=*/100, /*rows_in_a_window=*/6000);
  // The shipped rule waits until the baseline has a whole hour of the day before.
  for (int window = 0; window < kDay + 5; ++window) traffic.AddWindow();
  int alarms = 0;
  double nearest = 0;
  for (int window = 0; window < 30 * kDay; ++window) {
    traffic.AddWindow();
    const graphtap::DriftReport report = traffic.Check();
    alarms += report.columns.at(0).has_drifted() ? 1 : 0;
    for (const graphtap::ColumnDrift& column : report.columns)
      nearest = std::max(nearest, column.distance / column.threshold);
  }
  absl::PrintF("%d of %d checks raised a false alarm; the nearest was at %.2f of its threshold\n",
               alarms, 30 * kDay, nearest);
  absl::PrintF("a window takes %d bytes\nminutes to find half a sigma:", traffic.window_bytes());
  for (int column = 0; column < 10; ++column) {
    traffic.Shift(column, 0.5);
    const auto is_found = [&](const graphtap::ColumnDrift& found) {
      return found.has_drifted() && found.Label() == absl::StrFormat("x:%d", column);
    };
    int minutes = 0;
    for (; minutes < 600 && std::ranges::none_of(traffic.Check().columns, is_found); minutes += 10)
      traffic.AddWindow();
    absl::PrintF(" %d", minutes);
  }
  absl::PrintF("\n");
}
