#include "proto/sketches/value_counts.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graphtap/proto/profile.pb.h"
#include "proto/stable_hash.h"

namespace graphtap {
namespace {

constexpr size_t kMaxCountedValues = 512;
constexpr size_t kMaxStoredValues = 64;
constexpr size_t kMaxWordBytes = 100;

}  // namespace

// When the table is full, the lighter half is forgotten. Any of those may come again.
ValueCounts::Entry& ValueCounts::Find(uint64_t key) {
  if (entries_.size() >= kMaxCountedValues && !entries_.contains(key)) {
    std::vector<double> weights;
    weights.reserve(entries_.size());
    for (const auto& [known, entry] : entries_) weights.push_back(entry.weight);
    const auto middle = weights.begin() + kMaxCountedValues / 2;
    std::ranges::nth_element(weights, middle);
    absl::erase_if(entries_, [&](const auto& entry) { return entry.second.weight <= *middle; });
    slack_ += *middle;
  }
  return entries_.try_emplace(key, Entry{key}).first->second;
}

void ValueCounts::Add(uint64_t key, double weight, double count,
                      std::optional<absl::string_view> word) {
  Entry& entry = Find(key);
  entry.weight += weight;
  entry.count += count;
  if (word && !entry.word) entry.word = std::string(word->substr(0, kMaxWordBytes));

  const uint64_t hash = StableHash({reinterpret_cast<const char*>(&key), sizeof(key)});
  uint8_t& longest = registers_[hash % kRegisters];
  longest = std::max<uint8_t>(longest, std::countl_zero(hash | kRegisters) + 1);
}

void ValueCounts::Merge(const proto::ColumnSketch& stored) {
  for (const proto::ColumnSketch::Frequent& frequent : stored.frequent()) {
    if (!std::isfinite(frequent.weight()) || frequent.weight() <= 0) continue;
    Entry& entry = Find(frequent.key());
    entry.weight += frequent.weight();
    entry.count = HUGE_VAL;  // It was frequent enough to be stored once.
    if (frequent.has_word()) entry.word = frequent.word().substr(0, kMaxWordBytes);
  }
  slack_ += stored.slack();
  if (stored.distinct().size() != kRegisters) return;
  for (size_t i = 0; i < kRegisters; ++i)
    registers_[i] = std::max(registers_[i], static_cast<uint8_t>(stored.distinct()[i]));
}

void ValueCounts::Store(double min_count, proto::ColumnSketch& stored) const {
  double heaviest_left_out = 0;
  for (const Entry& entry : Heaviest(entries_.size())) {
    if (entry.count < min_count || stored.frequent_size() == kMaxStoredValues) {
      heaviest_left_out = std::max(heaviest_left_out, entry.weight);
      continue;
    }
    proto::ColumnSketch::Frequent& frequent = *stored.add_frequent();
    frequent.set_key(entry.key);
    frequent.set_weight(entry.weight);
    if (entry.word) frequent.set_word(*entry.word);
  }
  stored.set_slack(slack_ + heaviest_left_out);
  if (CountDistinct() > 0) stored.set_distinct(registers_.data(), registers_.size());
}

std::vector<ValueCounts::Entry> ValueCounts::Heaviest(size_t count) const {
  std::vector<Entry> all;
  all.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) all.push_back(entry);
  std::ranges::sort(all, {},
                    [](const Entry& entry) { return std::pair(-entry.weight, entry.key); });
  all.resize(std::min(count, all.size()));
  return all;
}

double ValueCounts::WeightOf(uint64_t key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? 0 : found->second.weight;
}

// This is the estimate of Flajolet and others, with their correction for small counts.
double ValueCounts::CountDistinct() const {
  constexpr double kSize = kRegisters;
  double sum = 0;
  for (const uint8_t longest : registers_) sum += std::ldexp(1.0, -longest);
  const double estimate = 0.7213 / (1 + 1.079 / kSize) * kSize * kSize / sum;
  const auto unused = static_cast<double>(std::ranges::count(registers_, 0));
  return std::round(estimate <= 2.5 * kSize && unused > 0 ? kSize * std::log(kSize / unused)
                                                          : estimate);
}

}  // namespace graphtap
