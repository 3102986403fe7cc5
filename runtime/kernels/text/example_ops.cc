// The ops that parse tf.train.Example. They differ only in where they are told the keys.

#include <numeric>

#include "base/status.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/text/example_batch.h"
#include "runtime/kernels/text/rows.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

using Strings = std::span<const std::string>;

struct FeatureKeys {
  Strings names;
  Strings sparse_keys;
  Strings dense_keys;
  Strings ragged_keys;
};

// The outputs are the indices, values and shapes of the sparse features, the dense features, then
// the values and splits of the ragged ones. The defaults are the last inputs.
class ExampleParser {
 public:
  static absl::StatusOr<ExampleParser> Create(const Node& node, const std::string& sparse_count) {
    const auto count = [&](const std::string& attr) {
      if (!node.op_def->attrs.contains(attr)) return 0;
      return static_cast<int>(node.Get<std::vector<DType>>(attr).size());
    };
    ExampleParser parser;
    parser.sparse_count_ = count("sparse_types");
    parser.ragged_count_ = count("ragged_value_types");
    ASSIGN_OR_RETURN(const auto shapes, node.Attr<std::vector<PartialShape>>("dense_shapes"));
    if (parser.sparse_count_ != node.Get<int64_t>(sparse_count) ||
        std::ssize(shapes) != count("Tdense") ||
        parser.ragged_count_ != count("ragged_split_types")) {
      return InvalidArgument("the attributes disagree on the number of features");
    }
    for (const PartialShape& shape : shapes) {
      if (!shape.dims || (!shape.dims->empty() &&
                          std::count(shape.dims->begin() + 1, shape.dims->end(), -1) > 0)) {
        return InvalidArgument("dense_shapes has unknown rank or unknown inner dimensions: ",
                               shape.ToString());
      }
      parser.dense_shapes_.push_back(*shape.dims);
    }
    for (const OutputType& output :
         std::span(node.outputs).first(node.outputs.size() - parser.ragged_count_)) {
      if (!IsOneOf(Types<float, int64_t, std::string>(), output.dtype)) {
        return NoKernelFor(output.dtype);
      }
    }
    return parser;
  }

  // Input 0 is a vector of records, or one record, and then the outputs have no batch dimension.
  absl::Status Parse(KernelContext& context, const FeatureKeys& wanted) const {
    const Strings records = context.input(0).values<std::string>();
    const auto dense_count = static_cast<int>(dense_shapes_.size());
    if (std::ssize(wanted.sparse_keys) != sparse_count_ ||
        std::ssize(wanted.dense_keys) != dense_count ||
        std::ssize(wanted.ragged_keys) != ragged_count_) {
      return InvalidArgument("there must be one key for each feature");
    }
    if (!wanted.names.empty() && wanted.names.size() != records.size()) {
      return InvalidArgument("Expected names have the same shape as serialized");
    }
    ASSIGN_OR_RETURN(const ExampleBatch batch, ExampleBatch::Parse(records, wanted.names));
    for (int i = 0; i < sparse_count_; ++i) {
      RETURN_IF_ERROR(SetSparse(context, batch, wanted.sparse_keys[i], i));
    }
    for (int i = 0; i < dense_count; ++i) {
      RETURN_IF_ERROR(SetDense(context, batch, wanted.dense_keys[i], i));
    }
    for (int i = 0; i < ragged_count_; ++i) {
      const int output = 3 * sparse_count_ + dense_count + i;
      ASSIGN_OR_RETURN(std::vector<int64_t> splits,
                       SetValues(context, batch, wanted.ragged_keys[i], output));
      splits.insert(splits.begin(), 0);
      if (context.input(0).rank() == 0) splits.clear();
      RETURN_IF_ERROR(SetIndices(context, output + ragged_count_, {std::ssize(splits)}, splits));
    }
    return absl::OkStatus();
  }

 private:
  // Returns where each record's values end.
  static absl::StatusOr<std::vector<int64_t>> SetValues(KernelContext& context,
                                                        const ExampleBatch& batch,
                                                        const std::string& key, int output) {
    ASSIGN_OR_RETURN(auto ragged, batch.ReadRagged(key, context.node().outputs[output].dtype));
    context.set_output(output, std::move(ragged.values));
    return std::move(ragged.ends);
  }

  absl::Status SetSparse(KernelContext& context, const ExampleBatch& batch, const std::string& key,
                         int index) const {
    const int shape_output = 2 * sparse_count_ + index;
    ASSIGN_OR_RETURN(const auto ends, SetValues(context, batch, key, sparse_count_ + index));
    if (context.input(0).rank() > 0) return SetSparseRows(context, ends, index, shape_output);
    ASSIGN_OR_RETURN(Tensor* const indices, context.AllocateOutput(index, {ends[0], 1}));
    const std::span<int64_t> places = indices->mutable_values<int64_t>();
    std::iota(places.begin(), places.end(), 0);
    return SetIndices(context, shape_output, {1}, ends);
  }

  absl::Status SetDense(KernelContext& context, const ExampleBatch& batch, const std::string& key,
                        int index) const {
    const Shape& shape = dense_shapes_[index];
    const Tensor& fallback =
        context.input(context.input_count() - static_cast<int>(dense_shapes_.size()) + index);
    ASSIGN_OR_RETURN(Tensor rows, !shape.empty() && shape[0] == -1
                                      ? batch.ReadPadded(key, shape, fallback)
                                      : batch.ReadFixed(key, shape, fallback));
    if (context.input(0).rank() == 0) {
      rows = rows.Reshaped(Shape(rows.shape().begin() + 1, rows.shape().end()));
    }
    context.set_output(3 * sparse_count_ + index, std::move(rows));
    return absl::OkStatus();
  }

  int sparse_count_ = 0;
  int ragged_count_ = 0;
  std::vector<Shape> dense_shapes_;
};

KernelOr CreateParse(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const ExampleParser parser, ExampleParser::Create(setup.node, "Nsparse"));
  const auto sparse_count = setup.node.Get<int64_t>("Nsparse");
  const int64_t key_count = sparse_count + setup.node.Get<int64_t>("Ndense");
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    RETURN_IF_ERROR(CheckRank(context.input(0), 1, "serialized"));
    std::vector<std::string> keys;
    for (int i = 0; i < key_count; ++i) {
      RETURN_IF_ERROR(CheckRank(context.input(2 + i), 0, "a key"));
      keys.push_back(context.input(2 + i).values<std::string>()[0]);
    }
    return parser.Parse(context,
                        {context.input(1).values<std::string>(), Strings(keys).first(sparse_count),
                         Strings(keys).subspan(sparse_count)});
  });
}

KernelOr CreateParseV2(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const ExampleParser parser, ExampleParser::Create(setup.node, "num_sparse"));
  return MakeKernel([parser](KernelContext& context) {
    if (context.input(0).rank() > 1) {
      return InvalidArgument("Expected serialized to be a scalar or vector, got shape: ",
                             ShapeText(context.input(0).shape()));
    }
    const auto strings = [&](int input) { return context.input(input).values<std::string>(); };
    return parser.Parse(context, {strings(1), strings(2), strings(3), strings(4)});
  });
}

KernelOr CreateParseSingle(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const ExampleParser parser, ExampleParser::Create(setup.node, "num_sparse"));
  const auto sparse_keys = setup.node.Get<std::vector<std::string>>("sparse_keys");
  const auto dense_keys = setup.node.Get<std::vector<std::string>>("dense_keys");
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    RETURN_IF_ERROR(CheckRank(context.input(0), 0, "serialized"));
    return parser.Parse(context, {.sparse_keys = sparse_keys, .dense_keys = dense_keys});
  });
}

}  // namespace

void RegisterExampleOps(Registry& registry) {
  registry.Add(PureOp("ParseExample(serialized: string, names: string, sparse_keys: "
                      "Nsparse*string, dense_keys: Ndense*string, dense_defaults: Tdense...) -> "
                      "(sparse_indices: Nsparse*int64, sparse_values: sparse_types..., "
                      "sparse_shapes: Nsparse*int64, dense_values: Tdense...); "
                      "dense_shapes: shapes")
                   .NeedsRealInputs(),
               CreateParse);
  registry.Add(PureOp("ParseExampleV2(serialized: string, names: string, sparse_keys: string, "
                      "dense_keys: string, ragged_keys: string, dense_defaults: Tdense...) -> "
                      "(sparse_indices: num_sparse*int64, sparse_values: sparse_types..., "
                      "sparse_shapes: num_sparse*int64, dense_values: Tdense..., ragged_values: "
                      "ragged_value_types..., ragged_row_splits: ragged_split_types...); "
                      "dense_shapes: shapes")
                   .NeedsRealInputs(),
               CreateParseV2);
  registry.Add(PureOp("ParseSingleExample(serialized: string, dense_defaults: Tdense...) -> "
                      "(sparse_indices: num_sparse*int64, sparse_values: sparse_types..., "
                      "sparse_shapes: num_sparse*int64, dense_values: Tdense...); "
                      "sparse_keys: strings, dense_keys: strings, dense_shapes: shapes")
                   .NeedsRealInputs(),
               CreateParseSingle);
}

}  // namespace graphtap
