#include "reader/index/chart_lines.h"

#include <algorithm>

namespace graphtap {
namespace {

// Any further ones share the last line.
constexpr size_t kMaxEarlierAttempts = 16;

}  // namespace

void ChartLine::Add(const Cell& point, std::optional<double> smoothed) {
  if (is_exact()) exact_.emplace_back(point, smoothed);
  outline_.Add(point);
  if (!smoothed) return;
  const First first{{point.step, point.wall_time}, *smoothed};
  First& kept = firsts_.try_emplace(point.index >> outline_.shift(), first).first->second;
  if (first.step_and_time < kept.step_and_time) kept = first;
}

std::vector<ChartPoint> ChartLine::ToPoints(bool is_float32) {
  std::vector<ChartPoint> points;
  if (is_exact()) {
    std::ranges::stable_sort(exact_, {}, [](const auto& entry) { return entry.first.index; });
    for (const auto& [cell, smoothed] : exact_)
      points.emplace_back(cell.ToPoint(is_float32)).smoothed = smoothed;
    return points;
  }
  for (const Cell& cell : outline_.cells()) {
    ChartPoint& point = points.emplace_back(cell.ToPoint(is_float32));
    if (!firsts_.empty()) point.smoothed = firsts_.at(cell.index).smoothed;
  }
  return points;
}

void ChartLines::Learn(const Value& value) {
  const uint64_t index = learnt_++;
  if (value.is_out_of_turn) return;
  if (last_step_ && value.step <= *last_step_) {
    while (!restarts_.empty() && restarts_.back().step >= value.step) restarts_.pop_back();
    restarts_.push_back({index, value.step});
  }
  last_step_ = value.step;
}

// As in TensorBoard, a NaN or an infinity is shown as it is, and leaves the average alone.
std::optional<double> ChartLines::Smooth(double value) {
  if (!query_.smoothing) return std::nullopt;
  if (!std::isfinite(value)) return value;
  total_weight_ = total_weight_ * *query_.smoothing + (1 - *query_.smoothing);
  average_ = std::lerp(average_, value, (1 - *query_.smoothing) / total_weight_);
  return average_;
}

void ChartLines::Add(const Value& value) {
  if (!restarts_.empty() && restarts_.front().index == added_) restarts_.pop_front();
  ++added_;
  const bool is_latest = restarts_.empty() || value.step < restarts_.front().step;
  const std::optional<double> smoothed = is_latest ? Smooth(value.scalar) : std::nullopt;
  const int64_t position = PositionOn(query_.axis, value.step, value.wall_time);
  if (!query_.range.Contains(position)) return;
  const Cell point = Cell::Of(position, value.step, value.wall_time, value.number());
  is_latest ? latest_.Add(point, smoothed) : AddEarlier(point);
}

// Lone values, such as those of a script that logs each step twice, make one line together.
void ChartLines::AddEarlier(const Cell& point) {
  const bool follows = added_ == last_earlier_index_ + 1;
  const bool is_new_line =
      earlier_.empty() || point.step <= last_earlier_step_ || (!follows && was_earlier_in_a_row_);
  if (is_new_line && earlier_.size() < kMaxEarlierAttempts)
    earlier_.emplace_back(query_.width, shift_);
  earlier_.back().Add(point, std::nullopt);
  was_earlier_in_a_row_ = follows && !is_new_line;
  last_earlier_step_ = point.step;
  last_earlier_index_ = added_;
}

void ChartLines::Finish(bool is_float32, ChartSeries& series) {
  series.is_exact = latest_.is_exact();
  series.points = latest_.ToPoints(is_float32);
  for (ChartLine& line : earlier_) series.earlier_attempts.push_back(line.ToPoints(is_float32));
}

}  // namespace graphtap
