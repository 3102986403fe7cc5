#pragma once

#include <functional>
#include <span>
#include <vector>

#include "daemon/data/row_file.h"
#include "recorder/port.h"

namespace graphtap {

// Turns a batch of raw fields into a graph's feeds. It is compiled into a list in which each field
// and column has one place, however many others use it. Thread-safe.
class FeatureColumns {
 public:
  // `ports` has what the graph declares for each of the config's feeds.
  static absl::StatusOr<FeatureColumns> Compile(const InfeedConfig& config, Ports ports);

  // What to read from the data.
  const std::vector<DataField>& fields() const { return fields_; }

  // How many transforms a batch takes.
  size_t transforms() const { return steps_.size() - fields_.size(); }

  // Takes a tensor for each field, whose first dimension counts rows, and gives one for each feed.
  absl::StatusOr<std::vector<Tensor>> Apply(std::span<const Tensor> batch) const;

 private:
  class Compiler;
  using Transform = std::function<absl::StatusOr<Tensor>(std::span<const Tensor>)>;

  struct Step {
    std::string name;
    std::vector<size_t> inputs;  // Earlier steps.
    Transform transform;         // None for a field. Those come in the order of `fields_`.
  };

  std::vector<DataField> fields_;
  std::vector<Step> steps_;
  Ports ports_;
  std::vector<std::vector<size_t>> feeds_;  // The steps that make up each.
};

}  // namespace graphtap
