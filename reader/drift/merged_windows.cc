#include "reader/drift/merged_windows.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

namespace graphtap {
namespace {

constexpr size_t kMinMoves = 5;
constexpr size_t kMaxMoves = 1000;
constexpr double kMedianOfASquaredNormal = 0.455;
constexpr size_t kViewedFrequentValues = 10;

// Callers choose the names of features, so their number needs a limit over many windows too.
constexpr size_t kMaxMergedColumns = 4096;

// Returns the mean and the variance of a stored sketch's points.
std::pair<double, double> MomentsOf(const proto::ColumnSketch& stored) {
  const bool has_floats = stored.points().empty();
  const int count = has_floats ? stored.float_points_size() : stored.points_size();
  double total = 0;
  double mean = 0;
  double squares = 0;
  for (int i = 0; i < std::min(count, stored.shares_size()); ++i) {
    const double value = has_floats ? stored.float_points(i) : stored.points(i);
    const double step = value - mean;
    total += stored.shares(i);
    mean += step * stored.shares(i) / total;
    squares += stored.shares(i) * step * (value - mean);
  }
  return {total > 0 ? mean : NAN, squares / total};
}

}  // namespace

void MergedColumn::Add(const proto::ColumnSketch& window, uint64_t rows, bool follows) {
  sketch.Merge(window);
  const auto seen = static_cast<double>(std::min(rows, window.samples()));
  seen_rows_ += seen;
  stored_ratio_ = std::max(stored_ratio_, window.rows_per_independent_row());
  const auto [mean, variance] = MomentsOf(window);
  const double move =
      (mean - last_mean_) * (mean - last_mean_) / (variance / seen + last_variance_);
  if (follows && !std::isnan(move) && squared_moves_.size() < kMaxMoves)
    squared_moves_.push_back(static_cast<float>(move));
  last_mean_ = mean;
  last_variance_ = variance / seen;
}

// The median is not misled by one real change within the windows.
double MergedColumn::RowsPerIndependentRow() const {
  if (squared_moves_.size() < kMinMoves) return stored_ratio_;
  std::vector<float> moves = squared_moves_;
  const auto middle = moves.begin() + std::ssize(moves) / 2;
  std::ranges::nth_element(moves, middle);
  // At the worst, each window counts as one row.
  const double most = seen_rows_ / static_cast<double>(moves.size());
  return std::max(stored_ratio_, std::min(*middle / kMedianOfASquaredNormal, most));
}

double MergedTensor::MissingShare(const MergedColumn* column, const ColumnName& name) const {
  if (column == nullptr || column->sketch.weight == 0) return 1;
  const ColumnSketch& sketch = column->sketch;
  const bool is_feature = std::holds_alternative<std::string>(name) && examples > 0;
  const double present = is_feature ? std::min(sketch.examples / examples, 1.0) : 1;
  return 1 - present * (1 - sketch.empty / sketch.weight);
}

ColumnView MergedTensor::View(MergedColumn* column, const ColumnName& name) const {
  ColumnView view{.rows = rows, .missing = MissingShare(column, name)};
  if (column == nullptr || column->sketch.weight == 0) return view;
  ColumnSketch& sketch = column->sketch;
  view.nonfinite = sketch.nonfinite / sketch.weight;
  std::array<double, 101> ranks{};
  for (size_t i = 0; i < ranks.size(); ++i) ranks[i] = static_cast<double>(i) / 100;
  view.percentiles = sketch.numbers.Quantiles(ranks);
  view.distinct = sketch.counts.CountDistinct();
  for (const ValueCounts::Entry& entry : sketch.counts.Heaviest(kViewedFrequentValues)) {
    const std::string unkept = sketch.has_words
                                   ? absl::StrCat("#", absl::Hex(entry.key, absl::kZeroPad8))
                                   : absl::StrCat(static_cast<int64_t>(entry.key));
    view.frequent.push_back({entry.word.value_or(unkept), entry.weight / sketch.weight});
  }
  return view;
}

void MergedWindows::Add(const proto::Profile& window, ColumnChoice is_wanted) {
  const double gap = window.start_time() - last.until;
  const bool follows = gap >= 0 && gap <= window.period_seconds();
  last = {window.start_time(), window.end_time()};
  span = {std::min(span.since, last.since), std::max(span.until, last.until)};
  ++windows;
  steps += window.steps();
  for (const proto::TensorProfile& stored : window.tensors()) {
    if (stored.columns().empty() || !proto::TensorProfile::Role_IsValid(stored.role())) continue;
    MergedTensor& tensor = tensors[{static_cast<ColumnDrift::Role>(stored.role()), stored.name()}];
    tensor.order = stored.order();
    if (!stored.source().empty()) tensor.source = stored.source();
    tensor.rows += stored.rows();
    tensor.examples += stored.examples();
    for (const proto::ColumnSketch& column : stored.columns()) {
      const ColumnName name = ColumnSketch::NameOf(column);
      const bool has_room = tensor.columns.size() < kMaxMergedColumns;
      if (tensor.columns.contains(name) || (has_room && is_wanted(stored.name(), name)))
        tensor.columns[name].Add(column, stored.rows(), follows);
    }
  }
}

void MergedWindows::Store(proto::Profile& profile) {
  profile.set_start_time(span.since);
  profile.set_end_time(span.until);
  profile.set_steps(steps);
  for (auto& [key, tensor] : tensors) {
    proto::TensorProfile& stored = *profile.add_tensors();
    stored.set_role(static_cast<proto::TensorProfile::Role>(key.first));
    stored.set_name(key.second);
    stored.set_order(tensor.order);
    stored.set_source(tensor.source);
    stored.set_rows(tensor.rows);
    stored.set_examples(tensor.examples);
    for (auto& [name, column] : tensor.columns) {
      proto::ColumnSketch& sketch = *stored.add_columns();
      column.sketch.Store(name, sketch);
      sketch.set_rows_per_independent_row(column.RowsPerIndependentRow());
    }
  }
}

}  // namespace graphtap
