#include "proto/sketches/column_sketch.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graphtap/proto/profile.pb.h"
#include "proto/stable_hash.h"

namespace graphtap {
namespace {

// A stored point then has at most half a percent of the weight, which bounds the error in rank.
constexpr size_t kStoredGroups = 200;

// Most shares then take two bytes.
constexpr double kShareOfAll = 1e6;

}  // namespace

ColumnName ColumnSketch::NameOf(const proto::ColumnSketch& stored) {
  if (stored.has_feature()) return stored.feature();
  return stored.has_index() ? ColumnName(stored.index()) : ColumnName();
}

void RepeatFinder::SetStep(uint64_t step) {
  if (std::exchange(step_, step) == step) return;
  first_.reset();
  if (!others_.empty()) others_.clear();
}

bool RepeatFinder::IsNew(uint64_t key) {
  if (!step_) return true;
  if (first_) return key != *first_ && others_.insert(key).second;
  first_ = key;
  return true;
}

void ColumnSketch::AddNumber(double number, double sample_weight) {
  ++samples;
  weight += sample_weight;
  if (std::isfinite(number)) {
    numbers.Add({number, sample_weight, repeats.IsNew(std::bit_cast<uint64_t>(number)) ? 1.0 : 0});
  } else {
    nonfinite += sample_weight;
  }
}

void ColumnSketch::AddInteger(double number, uint64_t bits, double sample_weight) {
  ++samples;
  weight += sample_weight;
  const double count = repeats.IsNew(bits) ? 1 : 0;
  numbers.Add({number, sample_weight, count});
  counts.Add(bits, sample_weight, count);
}

void ColumnSketch::AddWord(absl::string_view word, double sample_weight, bool keeps_text) {
  ++samples;
  weight += sample_weight;
  has_words = true;
  if (word.empty()) {
    empty += sample_weight;
  } else {
    const auto key = static_cast<uint32_t>(StableHash(word));
    counts.Add(key, sample_weight, repeats.IsNew(key) ? 1 : 0,
               keeps_text ? std::optional(word) : std::nullopt);
  }
}

void ColumnSketch::Merge(const proto::ColumnSketch& stored) {
  const double finite = stored.weight() - stored.nonfinite();
  if (!std::isfinite(finite) || finite < 0) return;
  samples += stored.samples();
  weight += stored.weight();
  nonfinite += stored.nonfinite();
  empty += stored.empty();
  examples += stored.examples();
  has_words |= stored.has_words();
  counts.Merge(stored);

  double all_shares = 0;
  for (const uint32_t share : stored.shares()) all_shares += share;
  const bool has_floats = stored.points().empty();
  const int count = has_floats ? stored.float_points_size() : stored.points_size();
  for (int i = 0; i < std::min(count, stored.shares_size()); ++i) {
    const double value = has_floats ? stored.float_points(i) : stored.points(i);
    const double part = finite * stored.shares(i) / all_shares;
    if (std::isfinite(value) && part > 0) numbers.Add({value, part, kMinProfiledGroup});
  }
}

void ColumnSketch::Store(const ColumnName& name, proto::ColumnSketch& stored) {
  if (const int* const index = std::get_if<int>(&name)) stored.set_index(*index);
  if (const auto* const feature = std::get_if<std::string>(&name)) stored.set_feature(*feature);
  stored.set_samples(samples);
  stored.set_weight(weight);
  stored.set_nonfinite(nonfinite);
  stored.set_empty(empty);
  stored.set_examples(examples);
  stored.set_has_words(has_words);
  if (samples < kMinProfiledRows) {
    stored.set_slack(weight);
    return;
  }
  counts.Store(kMinProfiledGroup, stored);
  const std::vector<QuantileSketch::Point> points =
      numbers.Pooled(kStoredGroups, kMinProfiledGroup);
  const bool fit_floats = std::ranges::all_of(
      points, [](const auto& point) { return static_cast<float>(point.value) == point.value; });
  for (const auto& [value, part, count] : points) {
    fit_floats ? stored.add_float_points(static_cast<float>(value)) : stored.add_points(value);
    stored.add_shares(static_cast<uint32_t>(std::ceil(part / weight * kShareOfAll)));
  }
}

}  // namespace graphtap
