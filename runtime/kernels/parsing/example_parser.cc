#include "runtime/kernels/parsing/example_parser.h"

#include <numeric>

#include "base/status.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/text/rows.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Returns where each record's values end.
absl::StatusOr<std::vector<int64_t>> SetValues(KernelContext& context, const ExampleBatch& batch,
                                               const std::string& key, int output) {
  ASSIGN_OR_RETURN(auto ragged, batch.ReadRagged(key, context.node().outputs[output].dtype));
  context.set_output(output, std::move(ragged.values));
  return std::move(ragged.ends);
}

}  // namespace

absl::StatusOr<ExampleParser> ExampleParser::Create(const Node& node,
                                                    const std::string& sparse_count,
                                                    const std::string& prefix) {
  ExampleParser parser;
  parser.sparse_count_ = CountDTypes(node, prefix + "sparse_types");
  parser.ragged_count_ = CountDTypes(node, prefix + "ragged_value_types");
  ASSIGN_OR_RETURN(const auto shapes,
                   node.Attr<std::vector<PartialShape>>(prefix + "dense_shapes"));
  if (parser.sparse_count_ != node.Get<int64_t>(sparse_count) ||
      std::ssize(shapes) != CountDTypes(node, "T" + prefix + "dense") ||
      parser.ragged_count_ != CountDTypes(node, prefix + "ragged_split_types")) {
    return InvalidArgument("the attributes disagree on the number of features");
  }
  for (const PartialShape& shape : shapes) {
    if (!shape.dims ||
        (!shape.dims->empty() && std::count(shape.dims->begin() + 1, shape.dims->end(), -1) > 0)) {
      return InvalidArgument("dense_shapes has unknown rank or unknown inner dimensions: ",
                             shape.ToString());
    }
    parser.dense_shapes_.push_back(*shape.dims);
  }
  RETURN_IF_ERROR(CheckFeatureDTypes(node, 0, parser.output_count() - parser.ragged_count_));
  return parser;
}

absl::Status ExampleParser::SetOutputs(KernelContext& context, const ExampleBatch& batch,
                                       const FeatureKeys& keys, int defaults_end) const {
  if (std::ssize(keys.sparse) != sparse_count_ || std::ssize(keys.dense) != dense_count() ||
      std::ssize(keys.ragged) != ragged_count_) {
    return InvalidArgument("there must be one key for each feature");
  }
  for (int i = 0; i < sparse_count_; ++i) {
    RETURN_IF_ERROR(SetSparse(context, batch, keys.sparse[i], i));
  }
  for (int i = 0; i < dense_count(); ++i) {
    const Tensor& fallback = context.input(defaults_end - dense_count() + i);
    RETURN_IF_ERROR(SetDense(context, batch, keys.dense[i], i, fallback));
  }
  for (int i = 0; i < ragged_count_; ++i) {
    const int output = 3 * sparse_count_ + dense_count() + i;
    ASSIGN_OR_RETURN(std::vector<int64_t> splits,
                     SetValues(context, batch, keys.ragged[i], output));
    splits.insert(splits.begin(), 0);
    if (context.input(0).rank() == 0) splits.clear();
    RETURN_IF_ERROR(SetIndices(context, output + ragged_count_, {std::ssize(splits)}, splits));
  }
  return absl::OkStatus();
}

absl::Status ExampleParser::SetSparse(KernelContext& context, const ExampleBatch& batch,
                                      const std::string& key, int index) const {
  const int shape_output = 2 * sparse_count_ + index;
  ASSIGN_OR_RETURN(const auto ends, SetValues(context, batch, key, sparse_count_ + index));
  if (context.input(0).rank() > 0) return SetSparseRows(context, ends, index, shape_output);
  ASSIGN_OR_RETURN(Tensor* const indices, context.AllocateOutput(index, {ends[0], 1}));
  const std::span<int64_t> places = indices->mutable_values<int64_t>();
  std::iota(places.begin(), places.end(), 0);
  return SetIndices(context, shape_output, {1}, ends);
}

absl::Status ExampleParser::SetDense(KernelContext& context, const ExampleBatch& batch,
                                     const std::string& key, int index,
                                     const Tensor& fallback) const {
  const Shape& shape = dense_shapes_[index];
  ASSIGN_OR_RETURN(Tensor rows, !shape.empty() && shape[0] == -1
                                    ? batch.ReadPadded(key, shape, fallback)
                                    : batch.ReadFixed(key, shape, fallback));
  if (context.input(0).rank() == 0) {
    rows = rows.Reshaped(Shape(rows.shape().begin() + 1, rows.shape().end()));
  }
  context.set_output(3 * sparse_count_ + index, std::move(rows));
  return absl::OkStatus();
}

int CountDTypes(const Node& node, const std::string& attr) {
  if (!node.op_def->attrs.contains(attr)) return 0;
  return static_cast<int>(node.Get<std::vector<DType>>(attr).size());
}

absl::Status CheckFeatureDTypes(const Node& node, int first_output, int count) {
  for (const OutputType& output : std::span(node.outputs).subspan(first_output, count)) {
    if (!IsOneOf(Types<float, int64_t, std::string>(), output.dtype)) {
      return NoKernelFor(output.dtype);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ReadKeys(const KernelContext& context, int first_input,
                                                  int count) {
  std::vector<std::string> keys(count);
  for (int i = 0; i < count; ++i) {
    RETURN_IF_ERROR(CheckRank(context.input(first_input + i), 0, "a key"));
    keys[i] = context.input(first_input + i).values<std::string>()[0];
  }
  return keys;
}

}  // namespace graphtap
