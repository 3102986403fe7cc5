// The ops that parse tf.train.SequenceExample, which is an example's features, called its context,
// and lists that have a feature for each step.

#include "base/status.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/parsing/example_parser.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

using FeatureSteps = ExampleBatch::Steps;

struct SequenceKeys {
  FeatureKeys context;
  FeatureKeys lists;
  std::vector<bool> may_be_missing;  // This has one for each dense list.
};

int64_t LongestRow(std::span<const int64_t> splits) {
  int64_t longest = 0;
  for (size_t i = 1; i < splits.size(); ++i) longest = std::max(longest, splits[i] - splits[i - 1]);
  return longest;
}

// A single record has no batch dimension.
Shape BatchedIfVector(const KernelContext& context, const Shape& shape) {
  return Joined(context.input(0).shape(), shape);
}

// The lists' outputs follow the context's. They are the indices, values and shapes of the sparse
// lists, the values and lengths of the dense ones, then the values and both splits of the ragged.
class SequenceParser {
 public:
  static absl::StatusOr<SequenceParser> Create(const Node& node) {
    SequenceParser parser;
    ASSIGN_OR_RETURN(parser.context_, ExampleParser::Create(node, "Ncontext_sparse", "context_"));
    ASSIGN_OR_RETURN(const auto shapes,
                     node.Attr<std::vector<PartialShape>>("feature_list_dense_shapes"));
    parser.sparse_count_ = CountDTypes(node, "feature_list_sparse_types");
    parser.dense_count_ = CountDTypes(node, "feature_list_dense_types");
    parser.ragged_count_ = CountDTypes(node, "feature_list_ragged_value_types");
    parser.has_lengths_ = node.op != "ParseSingleSequenceExample";
    if (parser.sparse_count_ != node.Get<int64_t>("Nfeature_list_sparse") ||
        parser.dense_count_ != node.Get<int64_t>("Nfeature_list_dense") ||
        parser.dense_count_ != std::ssize(shapes) ||
        parser.ragged_count_ != CountDTypes(node, "feature_list_ragged_split_types")) {
      return InvalidArgument("the attributes disagree on the number of feature lists");
    }
    for (const PartialShape& shape : shapes) {
      if (!shape.dims || !CountElements(*shape.dims).ok()) {
        return InvalidArgument("a feature list cannot have shape ", shape.ToString());
      }
      parser.dense_shapes_.push_back(*shape.dims);
    }
    const int first = parser.context_.output_count();
    RETURN_IF_ERROR(CheckFeatureDTypes(
        node, first, static_cast<int>(node.outputs.size()) - first - 2 * parser.ragged_count_));
    return parser;
  }

  absl::Status Parse(KernelContext& context, const Tensor& names, const SequenceKeys& keys,
                     int defaults_end) const {
    if (std::ssize(keys.lists.sparse) != sparse_count_ ||
        std::ssize(keys.lists.dense) != dense_count_ ||
        std::ssize(keys.lists.ragged) != ragged_count_ ||
        std::ssize(keys.may_be_missing) != dense_count_) {
      return InvalidArgument("there must be one key for each feature list");
    }
    ASSIGN_OR_RETURN(const ExampleBatch batch,
                     ExampleBatch::ParseSequences(context.input(0), names.values<std::string>()));
    RETURN_IF_ERROR(context_.SetOutputs(context, batch, keys.context, defaults_end));
    const auto read = [&](const std::string& key, int output, bool is_required) {
      return batch.ReadSteps(key, context.node().outputs[output].dtype, is_required);
    };
    int output = context_.output_count();
    for (int i = 0; i < sparse_count_; ++i, ++output) {
      ASSIGN_OR_RETURN(const FeatureSteps steps,
                       read(keys.lists.sparse[i], output + sparse_count_, false));
      RETURN_IF_ERROR(SetSparse(context, steps, output));
    }
    output += 2 * sparse_count_;
    for (int i = 0; i < dense_count_; ++i, ++output) {
      ASSIGN_OR_RETURN(const FeatureSteps steps,
                       read(keys.lists.dense[i], output, !keys.may_be_missing[i]));
      RETURN_IF_ERROR(Within("feature list '" + keys.lists.dense[i] + "'",
                             SetDense(context, steps, dense_shapes_[i], output)));
    }
    output += dense_count_;
    for (int i = 0; i < ragged_count_; ++i, ++output) {
      ASSIGN_OR_RETURN(const FeatureSteps steps, read(keys.lists.ragged[i], output, false));
      context.set_output(output, steps.values);
      RETURN_IF_ERROR(SetIndices(context, output + ragged_count_, {std::ssize(steps.by_record)},
                                 steps.by_record));
      RETURN_IF_ERROR(SetIndices(context, output + 2 * ragged_count_, {std::ssize(steps.by_step)},
                                 steps.by_step));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status SetSparse(KernelContext& context, const FeatureSteps& steps, int output) const {
    const Shape shape =
        BatchedIfVector(context, {LongestRow(steps.by_record), LongestRow(steps.by_step)});
    ASSIGN_OR_RETURN(Tensor* const indices,
                     context.AllocateOutput(output, {steps.values.size(), std::ssize(shape)}));
    int64_t* next = indices->mutable_values<int64_t>().data();
    for (int64_t record = 0; record < context.input(0).size(); ++record) {
      for (int64_t step = steps.by_record[record]; step < steps.by_record[record + 1]; ++step) {
        for (int64_t i = steps.by_step[step]; i < steps.by_step[step + 1]; ++i) {
          if (shape.size() == 3) *next++ = record;
          *next++ = step - steps.by_record[record];
          *next++ = i - steps.by_step[step];
        }
      }
    }
    context.set_output(output + sparse_count_, steps.values);
    return SetIndices(context, output + 2 * sparse_count_, {std::ssize(shape)}, shape);
  }

  // Records with fewer steps than the longest are filled out with zeros or empty strings.
  absl::Status SetDense(KernelContext& context, const FeatureSteps& steps, const Shape& shape,
                        int output) const {
    const int64_t width = Product(shape);
    const int64_t longest = LongestRow(steps.by_record);
    std::vector<int64_t> lengths(context.input(0).size());
    for (int64_t record = 0; record < std::ssize(lengths); ++record) {
      const int64_t first = steps.by_record[record];
      lengths[record] = steps.by_record[record + 1] - first;
      for (int64_t step = 0; step < lengths[record]; ++step) {
        const int64_t count = steps.by_step[first + step + 1] - steps.by_step[first + step];
        if (count == width) continue;
        return InvalidArgument("step ", step, " of record ", record, " has ", count,
                               " values, which do not fill shape ", ShapeText(shape));
      }
    }
    ASSIGN_OR_RETURN(Tensor dense, Zeros(steps.values.dtype(),
                                         BatchedIfVector(context, Joined({longest}, shape))));
    for (int64_t record = 0; record < std::ssize(lengths); ++record) {
      CopyElements(steps.values, steps.by_record[record] * width, dense, record * longest * width,
                   lengths[record] * width);
    }
    context.set_output(output, std::move(dense));
    if (!has_lengths_) return absl::OkStatus();
    return SetIndices(context, output + dense_count_, context.input(0).shape(), lengths);
  }

  ExampleParser context_;
  int sparse_count_ = 0;
  int dense_count_ = 0;
  int ragged_count_ = 0;
  bool has_lengths_ = true;
  std::vector<Shape> dense_shapes_;
};

// Says which of `keys` are among `optional`.
std::vector<bool> WhichAreAmong(std::span<const std::string> keys,
                                std::span<const std::string> optional) {
  std::vector<bool> are_among(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) are_among[i] = std::ranges::count(optional, keys[i]) > 0;
  return are_among;
}

KernelOr CreateParseSequenceV2(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const SequenceParser parser, SequenceParser::Create(setup.node));
  return MakeKernel([parser](KernelContext& context) {
    const auto keys = [&](int input) { return context.input(input).values<std::string>(); };
    const auto may_be_missing = context.input(8).values<bool>();
    return parser.Parse(context, context.input(1),
                        {{keys(2), keys(3), keys(4)},
                         {keys(5), keys(6), keys(7)},
                         {may_be_missing.begin(), may_be_missing.end()}},
                        context.input_count());
  });
}

KernelOr CreateParseSequence(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const SequenceParser parser, SequenceParser::Create(setup.node));
  const auto attr = [&](const char* name) {
    return setup.node.Get<std::vector<std::string>>(name);
  };
  const std::vector<std::vector<std::string>> keys = {
      attr("context_sparse_keys"), attr("context_dense_keys"), attr("feature_list_sparse_keys"),
      attr("feature_list_dense_keys")};
  const std::vector<bool> may_be_missing =
      WhichAreAmong(keys[3], attr("feature_list_dense_missing_assumed_empty"));
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    RETURN_IF_ERROR(CheckRank(context.input(0), 1, "serialized"));
    return parser.Parse(context, context.input(1),
                        {{keys[0], keys[1]}, {keys[2], keys[3]}, may_be_missing},
                        context.input_count());
  });
}

KernelOr CreateParseSingleSequence(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const SequenceParser parser, SequenceParser::Create(setup.node));
  Shape counts;
  for (const char* const attr :
       {"Ncontext_sparse", "Ncontext_dense", "Nfeature_list_sparse", "Nfeature_list_dense"}) {
    counts.push_back(setup.node.Get<int64_t>(attr));
  }
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    RETURN_IF_ERROR(CheckRank(context.input(0), 0, "serialized"));
    std::vector<std::vector<std::string>> keys(counts.size());
    for (int i = 0, input = 2; i < std::ssize(keys); ++i) {
      ASSIGN_OR_RETURN(keys[i], ReadKeys(context, input, static_cast<int>(counts[i])));
      input += static_cast<int>(counts[i]);
    }
    const int last = context.input_count() - 1;
    return parser.Parse(context, context.input(last),
                        {{keys[0], keys[1]},
                         {keys[2], keys[3]},
                         WhichAreAmong(keys[3], context.input(1).values<std::string>())},
                        last);
  });
}

// The other arguments are what one op has beyond what all three share.
OpDef SequenceOp(absl::string_view head, absl::string_view context_outputs,
                 absl::string_view list_outputs, absl::string_view attrs) {
  return PureOp(absl::StrCat(
                    head,
                    " -> (context_sparse_indices: Ncontext_sparse*int64, context_sparse_values: "
                    "context_sparse_types..., context_sparse_shapes: Ncontext_sparse*int64, "
                    "context_dense_values: Tcontext_dense..., ",
                    context_outputs,
                    "feature_list_sparse_indices: Nfeature_list_sparse*int64, "
                    "feature_list_sparse_values: feature_list_sparse_types..., "
                    "feature_list_sparse_shapes: Nfeature_list_sparse*int64, "
                    "feature_list_dense_values: feature_list_dense_types...",
                    list_outputs,
                    "); Ncontext_sparse=0, Nfeature_list_sparse=0, Nfeature_list_dense=0, "
                    "Tcontext_dense: types?, context_sparse_types: types?, context_dense_shapes: "
                    "shapes?, feature_list_dense_types: types?, feature_list_sparse_types: types?, "
                    "feature_list_dense_shapes: shapes?, ",
                    attrs))
      .NeedsRealInputs();
}

}  // namespace

void RegisterSequenceExampleOps(Registry& registry) {
  const std::string lengths = ", feature_list_dense_lengths: Nfeature_list_dense*int64";
  registry.Add(
      SequenceOp(
          "ParseSequenceExampleV2(serialized: string, debug_name: string, "
          "context_sparse_keys: string, context_dense_keys: string, context_ragged_keys: "
          "string, feature_list_sparse_keys: string, feature_list_dense_keys: string, "
          "feature_list_ragged_keys: string, feature_list_dense_missing_assumed_empty: "
          "bool, context_dense_defaults: Tcontext_dense...)",
          "context_ragged_values: context_ragged_value_types..., "
          "context_ragged_row_splits: context_ragged_split_types..., ",
          lengths + ", feature_list_ragged_values: feature_list_ragged_value_types..., "
                    "feature_list_ragged_outer_splits: feature_list_ragged_split_types..., "
                    "feature_list_ragged_inner_splits: feature_list_ragged_split_types...",
          "context_ragged_value_types: types?, context_ragged_split_types: types?, "
          "feature_list_ragged_value_types: types?, feature_list_ragged_split_types: types?"),
      CreateParseSequenceV2);
  registry.Add(SequenceOp("ParseSequenceExample(serialized: string, debug_name: string, "
                          "context_dense_defaults: Tcontext_dense...)",
                          "", lengths,
                          "Ncontext_dense=0, feature_list_dense_missing_assumed_empty: strings, "
                          "context_sparse_keys: strings, context_dense_keys: strings, "
                          "feature_list_sparse_keys: strings, feature_list_dense_keys: strings"),
               CreateParseSequence);
  registry.Add(SequenceOp("ParseSingleSequenceExample(serialized: string, "
                          "feature_list_dense_missing_assumed_empty: string, context_sparse_keys: "
                          "Ncontext_sparse*string, context_dense_keys: Ncontext_dense*string, "
                          "feature_list_sparse_keys: Nfeature_list_sparse*string, "
                          "feature_list_dense_keys: Nfeature_list_dense*string, "
                          "context_dense_defaults: Tcontext_dense..., debug_name: string)",
                          "", "", "Ncontext_dense=0"),
               CreateParseSingleSequence);
}

}  // namespace graphtap
