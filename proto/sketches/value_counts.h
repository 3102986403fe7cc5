#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/string_view.h>

namespace graphtap {
namespace proto {
class ColumnSketch;
}

// For ids and words: about how many different ones there are, and which are frequent. Mergeable,
// and of bounded size. Not thread-safe.
class ValueCounts {
 public:
  struct Entry {
    uint64_t key = 0;
    double weight = 0;
    double count = 0;  // How many values were added for it.
    std::optional<std::string> word;
  };

  // The word is kept only if it is given.
  void Add(uint64_t key, double weight, double count,
           std::optional<absl::string_view> word = std::nullopt);

  void Merge(const proto::ColumnSketch& stored);

  // Stores only values that were added at least `min_count` times.
  void Store(double min_count, proto::ColumnSketch& stored) const;

  // Returns the entries with the most weight, heaviest first.
  std::vector<Entry> Heaviest(size_t count) const;

  // A value's true weight is from WeightOf() to that plus slack().
  double WeightOf(uint64_t key) const;
  double slack() const { return slack_; }

  // The standard error is 6.5%.
  double CountDistinct() const;

 private:
  static constexpr size_t kRegisters = 256;

  Entry& Find(uint64_t key);

  absl::flat_hash_map<uint64_t, Entry> entries_;
  double slack_ = 0;
  std::array<uint8_t, kRegisters> registers_{};
};

}  // namespace graphtap
