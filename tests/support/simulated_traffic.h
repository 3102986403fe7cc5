#pragma once

#include <algorithm>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include <absl/random/gaussian_distribution.h>

#include "graphtap/proto/profile.pb.h"
#include "graphtap/reader/drift.h"
#include "recorder/profiles/tensor_sample.h"

namespace graphtap {

// Profiles seeded traffic as a job does, in windows of ten minutes. Each column has a standard
// deviation of about 1. Half of its variance is shared by the 50 rows of a visit, its mean wanders
// by 0.05 from one window to the next, and a daily cycle moves that mean by 0.5 each way.
class SimulatedTraffic {
 public:
  static constexpr double kWindowSeconds = 600;
  static constexpr int kWindowsInADay = 144;

  SimulatedTraffic(int columns, int rows_in_a_window) : shifts_(columns), rows_(rows_in_a_window) {}

  void Shift(int column, double amount) { shifts_[column] = amount; }

  void AddWindow() {
    const auto columns = std::ssize(shifts_);
    std::vector<double> means = shifts_;
    for (int i = 0; i < columns; ++i)
      means[i] += 0.05 * Normal() + 0.5 * std::sin(i + 2 * std::numbers::pi * now() / 86400);
    TensorSketch sketch;
    int64_t columns_left = columns;
    for (int row = 0; row < rows_; row += kRowsInAVisit) {
      sampler_.Offer(MakeVisit(means), /*is_one_row=*/false, /*sharers=*/1, sampling_);
      sketch.Add(sampler_.Take(), /*keeps_words=*/false, columns_left);
    }
    proto::Profile profile;
    profile.set_start_time(now());
    profile.set_end_time(now() + kWindowSeconds - 1);
    profile.set_period_seconds(kWindowSeconds);
    profile.add_tensors()->set_name("x");
    sketch.Store(*profile.mutable_tensors(0), columns_left);
    windows_.push_back(profile.SerializeAsString());
  }

  // Asks what the daemon asks for its metrics.
  DriftReport Check() const { return FindDrift(source(), {.now = now()}).value(); }

  ProfileSource source() const {
    return [this](double since, absl::FunctionRef<void(absl::string_view)> visit) {
      const auto first = static_cast<size_t>(std::max(since, 0.0) / kWindowSeconds);
      for (size_t i = first; i < windows_.size(); ++i) visit(windows_[i]);
      return absl::OkStatus();
    };
  }

  double now() const { return kWindowSeconds * static_cast<double>(windows_.size()); }
  size_t window_bytes() const { return windows_.back().size(); }

 private:
  static constexpr int kRowsInAVisit = 50;

  double Normal() { return absl::gaussian_distribution<double>()(random_); }

  Tensor MakeVisit(const std::vector<double>& means) {
    constexpr double kHalf = std::numbers::sqrt2 / 2;
    Tensor visit = Tensor::Allocate(DType::kFloat, {kRowsInAVisit, std::ssize(means)}).value();
    const std::span<float> values = visit.mutable_values<float>();
    for (size_t column = 0; column < means.size(); ++column) {
      const double shared = means[column] + kHalf * Normal();
      for (size_t i = column; i < values.size(); i += means.size())
        values[i] = static_cast<float>(shared + kHalf * Normal());
    }
    return visit;
  }

  std::vector<double> shifts_;
  int rows_;
  std::mt19937_64 random_{1};
  std::minstd_rand sampling_;
  TensorSampler sampler_;
  std::vector<std::string> windows_;
};

}  // namespace graphtap
