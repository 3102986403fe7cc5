#pragma once

#include <string>
#include <vector>

#include "graphtap/runtime/kernel.h"
#include "runtime/kernels/parsing/example_batch.h"

namespace graphtap {

struct FeatureKeys {
  std::span<const std::string> sparse;
  std::span<const std::string> dense;
  std::span<const std::string> ragged;
};

// Sets the first outputs of an op from the features of examples, or of sequence examples' contexts.
// Those outputs are the indices, values and shapes of the sparse features, the dense features, then
// the values and splits of the ragged ones.
class ExampleParser {
 public:
  // The names of the node's attributes have `prefix`, as in "context_dense_shapes". `sparse_count`
  // is the whole name of the one that counts the sparse features.
  static absl::StatusOr<ExampleParser> Create(const Node& node, const std::string& sparse_count,
                                              const std::string& prefix = "");

  int dense_count() const { return static_cast<int>(dense_shapes_.size()); }
  int output_count() const { return 3 * sparse_count_ + dense_count() + 2 * ragged_count_; }

  // Input 0 is a vector of records, or one record, and then the outputs have no batch dimension.
  // The defaults are the inputs before `defaults_end`.
  absl::Status SetOutputs(KernelContext& context, const ExampleBatch& batch,
                          const FeatureKeys& keys, int defaults_end) const;

 private:
  absl::Status SetSparse(KernelContext& context, const ExampleBatch& batch, const std::string& key,
                         int index) const;
  absl::Status SetDense(KernelContext& context, const ExampleBatch& batch, const std::string& key,
                        int index, const Tensor& fallback) const;

  int sparse_count_ = 0;
  int ragged_count_ = 0;
  std::vector<Shape> dense_shapes_;
};

// Returns the length of a node's list of dtypes, or 0 if its op has no such attribute.
int CountDTypes(const Node& node, const std::string& attr);

// Fails unless a feature can hold the dtype of each of those outputs.
absl::Status CheckFeatureDTypes(const Node& node, int first_output, int count);

// Returns the strings of `count` scalar inputs.
absl::StatusOr<std::vector<std::string>> ReadKeys(const KernelContext& context, int first_input,
                                                  int count);

}  // namespace graphtap
