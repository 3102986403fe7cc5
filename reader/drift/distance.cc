#include "reader/drift/distance.h"

#include <algorithm>

namespace graphtap {
namespace {

using Measure = ColumnDistance::Measure;

// The chance that sampling alone takes some column past its critical value.
constexpr double kFalseAlarmChance = 0.001;

constexpr size_t kComparedFrequentValues = 64;

// Returns how much more of `a` than of `b` its frequent values surely have. That is a lower bound
// of the total variation distance.
double SureExcess(const ColumnSketch& a, const ColumnSketch& b) {
  double sum = 0;
  for (const ValueCounts::Entry& entry : a.counts.Heaviest(kComparedFrequentValues)) {
    const double most_in_b = (b.counts.WeightOf(entry.key) + b.counts.slack()) / b.weight;
    sum += std::max(0.0, entry.weight / a.weight - most_in_b);
  }
  return sum;
}

}  // namespace

ColumnDistance MeasureDistance(const ColumnName& name, ColumnSide baseline, ColumnSide recent,
                               size_t columns, double min_distance) {
  const double rows_per_row =
      baseline.column != nullptr ? baseline.column->RowsPerIndependentRow() : 1;
  // The two-sample critical value of Kolmogorov and Smirnov is `factor` times `noise`. By
  // Hoeffding's inequality, it also serves for the gap between two shares.
  const double factor =
      std::sqrt(std::log(2 * static_cast<double>(columns) / kFalseAlarmChance) / 2);
  ColumnDistance worst{.threshold = HUGE_VAL};
  const auto consider = [&](Measure measure, double distance, double baseline_rows,
                            double recent_rows, double more_factor = 0) {
    const double noise = std::sqrt(rows_per_row * (1 / baseline_rows + 1 / recent_rows));
    const double threshold =
        std::min(std::hypot(min_distance, (factor + more_factor) * noise), 1.0);
    if (std::isinf(worst.threshold) || distance / threshold > worst.distance / worst.threshold)
      worst = {measure, std::min(distance, 1.0), threshold};
  };

  if (baseline.column != nullptr && recent.column != nullptr) {
    ColumnSketch& a = baseline.column->sketch;
    ColumnSketch& b = recent.column->sketch;
    const double a_rows = baseline.column->seen_rows();
    const double b_rows = recent.column->seen_rows();
    const double a_finite = 1 - a.nonfinite / a.weight;
    const double b_finite = 1 - b.nonfinite / b.weight;
    if (!a.numbers.empty() && !b.numbers.empty()) {
      consider(Measure::kValues, KolmogorovSmirnov(a.numbers, b.numbers), a_rows * a_finite,
               b_rows * b_finite);
    }
    if (a.counts.CountDistinct() > 0 && b.counts.CountDistinct() > 0) {
      // Each value's share has noise of its own, and the sum has on average at most this much.
      const double values = std::min<double>(a.counts.CountDistinct(), kComparedFrequentValues);
      consider(Measure::kFrequencies, std::max(SureExcess(a, b), SureExcess(b, a)), a_rows, b_rows,
               0.4 * std::sqrt(values));
    }
    consider(Measure::kNonFinite, std::abs(a_finite - b_finite), a_rows, b_rows);
  }
  const auto rows_of = [](ColumnSide side) {
    const auto all = static_cast<double>(side.tensor.rows);
    if (side.column == nullptr || side.tensor.examples == 0 || side.column->sketch.examples == 0)
      return side.column == nullptr ? all : side.column->seen_rows();
    return std::min(all,
                    side.column->seen_rows() * side.tensor.examples / side.column->sketch.examples);
  };
  consider(Measure::kMissing,
           std::abs(baseline.tensor.MissingShare(baseline.column, name) -
                    recent.tensor.MissingShare(recent.column, name)),
           rows_of(baseline), rows_of(recent));
  return worst;
}

}  // namespace graphtap
