#include "cli/logs/series_stats.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace graphtap {

void SeriesStats::Add(const Value& value) {
  constexpr size_t kMaxSums = 32;
  constexpr size_t kMaxTextBytes = 200;
  if (count == 0) first_step = value.step;
  ++count;
  bytes += value.encoded.size();
  last = {.wall_time = value.wall_time,
          .step = value.step,
          .kind = value.kind,
          .is_float32 = value.is_float32,
          .remainder = value.remainder,
          .scalar = value.scalar};
  last_text.assign(value.text.data(), std::min(value.text.size(), kMaxTextBytes));
  if (value.kind != Kind::kScalar) return;

  if (points_ == span_ * kMaxSums) {
    for (size_t i = 0; i < kMaxSums / 2; ++i) sums_[i] = sums_[2 * i] + sums_[2 * i + 1];
    sums_.resize(kMaxSums / 2);
    span_ *= 2;
  }
  if (points_ == span_ * sums_.size()) sums_.push_back(0);
  ++points_;
  sums_.back() += value.scalar;
}

std::string SeriesStats::Sparkline() const {
  constexpr std::array<const char*, 8> kBlocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::vector<double> means;
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const double sum : sums_) {
    const double mean = sum / static_cast<double>(std::min(span_, points_ - span_ * means.size()));
    means.push_back(mean / 2);  // Halved, so that the range cannot overflow.
    if (!std::isfinite(mean)) continue;
    low = std::min(low, means.back());
    high = std::max(high, means.back());
  }
  std::string line;
  for (const double mean : means) {
    const double height = high > low ? (mean - low) / (high - low) : 0;
    line += std::isfinite(mean) ? kBlocks[std::lround(height * (kBlocks.size() - 1))] : "!";
  }
  return line;
}

}  // namespace graphtap
