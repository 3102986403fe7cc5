// Feature crosses: for each row, every way to take one value from each column.

#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/text/hashes.h"
#include "runtime/kernels/text/rows.h"
#include "runtime/kernels/text/strings.h"

namespace graphtap {
namespace {

struct Column {
  Tensor values;  // Strings or int64.
  bool is_sparse;
  std::vector<int64_t> splits;
};

absl::StatusOr<Column> ReadSparseColumn(const Tensor& indices, const Tensor& values, int64_t rows) {
  RETURN_IF_ERROR(CheckRank(values, 1, "values"));
  if (indices.shape() != Shape{values.size(), 2}) {
    return InvalidArgument("Expected indices of shape [", values.size(), ",2], got ",
                           ShapeText(indices.shape()));
  }
  Column column{values, true, {0}};
  for (int64_t row = 0, end = 0; row < rows; ++row) {
    while (end < values.size() && indices.values<int64_t>()[2 * end] == row) ++end;
    column.splits.push_back(end);
  }
  return column;
}

// Says which inputs hold a column. Its kind is 'S' for sparse, 'D' for dense or 'R' for ragged.
struct ColumnInputs {
  char kind;
  int values;
  int layout = 0;  // This has the indices of a sparse column, or the splits of a ragged one.
  int shape = 0;
};

absl::StatusOr<Column> ReadColumn(const KernelContext& context, ColumnInputs inputs,
                                  TextBudget& budget) {
  const Tensor& values = context.input(inputs.values);
  if (values.dtype() != DType::kString && values.dtype() != DType::kInt64) {
    return NoKernelFor(values.dtype());
  }
  if (inputs.kind == 'R') {
    RETURN_IF_ERROR(CheckRank(values, 1, "values"));
    ASSIGN_OR_RETURN(const Indices splits,
                     ReadRowSplits(context.input(inputs.layout), values.size()));
    return Column{values, false, {splits.begin(), splits.end()}};
  }
  Shape shape = values.shape();
  if (inputs.kind == 'S') {
    ASSIGN_OR_RETURN(shape, ReadVector(context.input(inputs.shape), "the dense shape"));
  }
  if (shape.size() != 2 || shape[0] < 0) {
    return InvalidArgument("a column must be a matrix, not ", IndexText(shape));
  }
  RETURN_IF_ERROR(budget.Spend(shape[0], sizeof(int64_t)));
  if (inputs.kind == 'S') return ReadSparseColumn(context.input(inputs.layout), values, shape[0]);
  Column column{values, false, std::vector<int64_t>(shape[0] + 1)};
  for (int64_t row = 0; row <= shape[0]; ++row) column.splits[row] = row * shape[1];
  return column;
}

absl::StatusOr<std::vector<Column>> ReadColumns(const KernelContext& context,
                                                std::span<const ColumnInputs> inputs) {
  std::vector<Column> columns(inputs.size());
  TextBudget budget;
  for (size_t i = 0; i < inputs.size(); ++i) {
    ASSIGN_OR_RETURN(columns[i], ReadColumn(context, inputs[i], budget));
    if (columns[i].splits.size() == columns[0].splits.size()) continue;
    return InvalidArgument("Expected batch size ", columns[0].splits.size() - 1, " got ",
                           columns[i].splits.size() - 1);
  }
  return columns;
}

// Sets the three outputs of a sparse result, or the two of a ragged one. `make` is given the place
// of a value in each column, and that of the cross in the output.
using MakeCross =
    absl::FunctionRef<absl::Status(const Shape& picks, Tensor& output, int64_t index)>;

absl::Status Cross(KernelContext& context, std::span<const Column> columns, MakeCross make) {
  std::vector<int64_t> splits = {0};
  int64_t total = 0;
  Shape counts(columns.size());
  for (size_t row = 0; row + 1 < columns[0].splits.size(); ++row) {
    for (size_t k = 0; k < columns.size(); ++k) {
      counts[k] = columns[k].splits[row + 1] - columns[k].splits[row];
    }
    ASSIGN_OR_RETURN(const int64_t count, CountElements(counts));
    if (__builtin_add_overflow(total, count, &total)) return InvalidArgument("too many crosses");
    splits.push_back(total);
  }
  const bool is_ragged = context.node().outputs.size() == 2;
  const std::span<const int64_t> ends = std::span(splits).subspan(1);
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(is_ragged ? 0 : 1, {total}));
  RETURN_IF_ERROR(is_ragged ? SetIndices(context, 1, {std::ssize(splits)}, splits)
                            : SetSparseRows(context, ends, 0, 2));
  Shape picks(columns.size());
  for (int64_t row = 0, index = 0; row < std::ssize(ends); ++row) {
    for (int64_t cross = 0; index < ends[row]; ++cross, ++index) {
      int64_t rest = cross;  // The last column varies fastest.
      for (size_t k = columns.size(); k-- > 0;) {
        const int64_t count = columns[k].splits[row + 1] - columns[k].splits[row];
        picks[k] = columns[k].splits[row] + rest % count;
        rest /= count;
      }
      RETURN_IF_ERROR(make(picks, *output, index));
    }
  }
  return absl::OkStatus();
}

absl::Status CrossToText(KernelContext& context, std::span<const Column> columns,
                         absl::string_view separator) {
  TextBudget budget;
  return Cross(context, columns, [&](const Shape& picks, Tensor& output, int64_t index) {
    std::string& out = output.mutable_values<std::string>()[index];
    for (size_t k = 0; k < columns.size(); ++k) {
      const Tensor& values = columns[k].values;
      if (k > 0) RETURN_IF_ERROR(budget.Append(separator, out));
      RETURN_IF_ERROR(budget.Append(values.dtype() == DType::kString
                                        ? values.values<std::string>()[picks[k]]
                                        : absl::StrCat(values.values<int64_t>()[picks[k]]),
                                    out));
    }
    return absl::OkStatus();
  });
}

// With no `seed`, the hash of the first column is the seed.
absl::Status CrossToBuckets(KernelContext& context, std::span<const Column> columns,
                            int64_t buckets, std::optional<uint64_t> seed,
                            absl::FunctionRef<uint64_t(const Column&, int64_t)> hash_value) {
  return Cross(context, columns, [&](const Shape& picks, Tensor& output, int64_t index) {
    std::optional<uint64_t> hash = seed;
    for (size_t k = 0; k < columns.size(); ++k) {
      const uint64_t next = hash_value(columns[k], picks[k]);
      hash = hash ? CombineHashes(*hash, next) : next;
    }
    output.mutable_values<int64_t>()[index] =
        static_cast<int64_t>(*hash % (buckets > 0 ? buckets : INT64_MAX));
    return absl::OkStatus();
  });
}

using CrossColumns = std::function<absl::Status(KernelContext&, std::span<const Column>)>;

// The sparse columns come before the dense ones.
absl::StatusOr<std::vector<ColumnInputs>> SparseCrossInputs(const Node& node) {
  const auto sparse = static_cast<int>(node.Get<std::vector<DType>>("sparse_types").size());
  const auto dense = static_cast<int>(node.Get<std::vector<DType>>("dense_types").size());
  if (sparse != node.Get<int64_t>("N") || sparse + dense == 0) {
    return InvalidArgument("a cross needs a column, and N must count the sparse ones");
  }
  std::vector<ColumnInputs> inputs(sparse + dense);
  for (int i = 0; i < sparse; ++i) inputs[i] = {'S', sparse + i, i, 2 * sparse + i};
  for (int i = 0; i < dense; ++i) inputs[sparse + i] = {'D', 3 * sparse + i};
  return inputs;
}

// The attribute input_order has the kind of each column.
absl::StatusOr<std::vector<ColumnInputs>> RaggedCrossInputs(const Node& node) {
  const auto count = [&](const char* attr) {
    return static_cast<int>(node.Get<std::vector<DType>>(attr).size());
  };
  const int ragged = count("ragged_values_types");
  const int sparse = count("sparse_values_types");
  const auto order = node.Get<std::string>("input_order");
  std::string kinds = std::string(count("dense_types"), 'D');
  kinds.append(ragged, 'R').append(sparse, 'S');
  std::string sorted = order;
  std::ranges::sort(sorted);
  if (order.empty() || sorted != kinds || ragged != count("ragged_splits_types") ||
      sparse != node.Get<int64_t>("Nsparse")) {
    return InvalidArgument("input_order '", order, "' does not suit columns of kinds '", kinds,
                           "'");
  }
  std::vector<ColumnInputs> inputs(order.size());
  int next_ragged = 0;
  int next_sparse = 2 * ragged;
  int next_dense = 2 * ragged + 3 * sparse;
  for (size_t i = 0; i < order.size(); ++i) {
    if (order[i] == 'R') {
      inputs[i] = {'R', next_ragged, next_ragged + ragged};
      ++next_ragged;
    } else if (order[i] == 'S') {
      inputs[i] = {'S', next_sparse + sparse, next_sparse, next_sparse + 2 * sparse};
      ++next_sparse;
    } else {
      inputs[i] = {'D', next_dense++};
    }
  }
  return inputs;
}

KernelOr MakeCrossKernel(const Node& node, const CrossColumns& cross) {
  ASSIGN_OR_RETURN(const std::vector<ColumnInputs> inputs,
                   node.op == "RaggedCross" ? RaggedCrossInputs(node) : SparseCrossInputs(node));
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const auto columns, ReadColumns(context, inputs));
    return cross(context, columns);
  });
}

KernelOr CreateCross(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[setup.node.op == "RaggedCross" ? 0 : 1].dtype;
  if (dtype != DType::kString && dtype != DType::kInt64) return NoKernelFor(dtype);
  const auto buckets = setup.node.Get<int64_t>("num_buckets");
  const auto seed = setup.node.Get<int64_t>("hash_key");
  return MakeCrossKernel(setup.node, [=](KernelContext& context, std::span<const Column> columns) {
    if (dtype == DType::kString) return CrossToText(context, columns, "_X_");
    return CrossToBuckets(context, columns, buckets, seed, [](const Column& column, int64_t i) {
      return column.values.dtype() == DType::kString
                 ? FarmHash(column.values.values<std::string>()[i])
                 : static_cast<uint64_t>(column.values.values<int64_t>()[i]);
    });
  });
}

absl::Status CrossWithSeparator(KernelContext& context, std::span<const Column> columns) {
  ASSIGN_OR_RETURN(const absl::string_view separator,
                   ReadText(context.input(context.input_count() - 1), "sep"));
  return CrossToText(context, columns, separator);
}

absl::Status CrossWithSalt(KernelContext& context, std::span<const Column> columns) {
  const int last = context.input_count() - 1;
  ASSIGN_OR_RETURN(const int64_t buckets, ReadIndex(context.input(last - 2), "num_buckets"));
  RETURN_IF_ERROR(CheckRank(context.input(last - 1), 0, "strong_hash"));
  const bool is_strong = context.input(last - 1).values<bool>()[0];
  const auto salt = context.input(last).values<int64_t>();
  if (salt.size() != 2) return InvalidArgument("Input \"salt\" must have length 2");
  const HashKey key = {static_cast<uint64_t>(salt[0]), static_cast<uint64_t>(salt[1])};
  return CrossToBuckets(context, columns, buckets, {}, [&](const Column& column, int64_t i) {
    const auto hash = [&](absl::string_view bytes) {
      return is_strong ? SipHash(key, bytes) : FarmHash(bytes);
    };
    if (column.values.dtype() == DType::kString)
      return hash(column.values.values<std::string>()[i]);
    // TensorFlow hashes only the low half of an integer, and a dense one only if it must.
    const int64_t& value = column.values.values<int64_t>()[i];
    if (!column.is_sparse && !is_strong) return static_cast<uint64_t>(value);
    return hash({reinterpret_cast<const char*>(&value), sizeof(int32_t)});
  });
}

OpDef CrossOp(absl::string_view name, absl::string_view more_inputs, absl::string_view dtype,
              absl::string_view attrs = "") {
  return PureOp(absl::StrCat(name,
                             "(indices: N*int64, values: sparse_types..., shapes: N*int64, "
                             "dense_inputs: dense_types..., ",
                             more_inputs, ") -> (output_indices: int64, output_values: ", dtype,
                             ", output_shape: int64); ", attrs))
      .NeedsRealInputs();
}

}  // namespace

void RegisterCrossOps(Registry& registry) {
  registry.Add(PureOp("RaggedCross(ragged_values: ragged_values_types..., ragged_row_splits: "
                      "ragged_splits_types..., sparse_indices: Nsparse*int64, sparse_values: "
                      "sparse_values_types..., sparse_shape: Nsparse*int64, dense_inputs: "
                      "dense_types...) -> (output_values: out_values_type, output_row_splits: "
                      "out_row_splits_type); input_order: string, hashed_output: bool, "
                      "num_buckets: int, hash_key: int")
                   .NeedsRealInputs(),
               CreateCross);
  registry.Add(CrossOp("SparseCross", "", "out_type",
                       "hashed_output: bool, num_buckets: int, hash_key: int, internal_type: type"),
               CreateCross);
  registry.Add(CrossOp("SparseCrossV2", "sep: string", "string"), [](const KernelSetup& setup) {
    return MakeCrossKernel(setup.node, CrossWithSeparator);
  });
  registry.Add(
      CrossOp("SparseCrossHashed", "num_buckets: int64, strong_hash: bool, salt: int64", "int64"),
      [](const KernelSetup& setup) { return MakeCrossKernel(setup.node, CrossWithSalt); });
}

}  // namespace graphtap
