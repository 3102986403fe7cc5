// The ops that parse tf.train.Example. They differ only in where they are told the keys.

#include "base/status.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/parsing/example_parser.h"

namespace graphtap {
namespace {

// The defaults are the last inputs.
absl::Status ParseExamples(KernelContext& context, const ExampleParser& parser,
                           std::span<const std::string> names, const FeatureKeys& keys) {
  ASSIGN_OR_RETURN(const ExampleBatch batch, ExampleBatch::Parse(context.input(0), names));
  return parser.SetOutputs(context, batch, keys, context.input_count());
}

KernelOr CreateParse(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const ExampleParser parser, ExampleParser::Create(setup.node, "Nsparse"));
  const auto sparse_count = static_cast<int>(setup.node.Get<int64_t>("Nsparse"));
  const auto dense_count = static_cast<int>(setup.node.Get<int64_t>("Ndense"));
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    RETURN_IF_ERROR(CheckRank(context.input(0), 1, "serialized"));
    ASSIGN_OR_RETURN(const auto sparse, ReadKeys(context, 2, sparse_count));
    ASSIGN_OR_RETURN(const auto dense, ReadKeys(context, 2 + sparse_count, dense_count));
    return ParseExamples(context, parser, context.input(1).values<std::string>(), {sparse, dense});
  });
}

KernelOr CreateParseV2(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const ExampleParser parser, ExampleParser::Create(setup.node, "num_sparse"));
  return MakeKernel([parser](KernelContext& context) {
    const auto strings = [&](int input) { return context.input(input).values<std::string>(); };
    return ParseExamples(context, parser, strings(1), {strings(2), strings(3), strings(4)});
  });
}

KernelOr CreateParseSingle(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const ExampleParser parser, ExampleParser::Create(setup.node, "num_sparse"));
  const auto sparse_keys = setup.node.Get<std::vector<std::string>>("sparse_keys");
  const auto dense_keys = setup.node.Get<std::vector<std::string>>("dense_keys");
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    RETURN_IF_ERROR(CheckRank(context.input(0), 0, "serialized"));
    return ParseExamples(context, parser, {}, {sparse_keys, dense_keys});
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
