// Ops on sets, each of which lies along the last axis of a dense or a sparse tensor.

#include <array>
#include <numeric>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/sparse/index_groups.h"
#include "runtime/kernels/sparse/layouts.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

struct SetMembers {
  // Reads the sets of one dense input, or of three sparse ones.
  static absl::StatusOr<SetMembers> Read(const KernelContext& context, int first, bool is_sparse) {
    SetMembers sets{.shape = context.input(first).shape()};
    if (is_sparse) {
      sets.values = context.input(first + 1);
      ASSIGN_OR_RETURN(
          const SparseLayout layout,
          SparseLayout::Read(context.input(first), &sets.values, context.input(first + 2)));
      RETURN_IF_ERROR(layout.CheckInBounds());
      sets.indices = context.input(first);
      sets.shape = layout.shape;
    } else {
      sets.values = context.input(first).Reshaped({context.input(first).size()});
      ASSIGN_OR_RETURN(sets.indices, Tensor::Allocate(DType::kInt64, {sets.values.size(),
                                                                      std::ssize(sets.shape)}));
      Shape index(sets.shape.size());
      for (int64_t at = 0; at < sets.indices.size(); at += std::ssize(index)) {
        std::ranges::copy(index, &sets.indices.mutable_values<int64_t>()[at]);
        Advance(index, sets.shape);
      }
    }
    if (sets.shape.size() < 2) {
      return InvalidArgument("sets must be at least 2-dimensional, not ", ShapeText(sets.shape));
    }
    sets.shape.pop_back();
    return sets;
  }

  Tensor indices;
  Tensor values;
  Shape shape;  // This lacks the last axis.
};

// Returns integers that are ordered as the values are.
absl::StatusOr<Indices> SortKeys(const Tensor& values) {
  if (values.dtype() != DType::kString) return Indices::Read(values);
  const auto strings = values.values<std::string>();
  ASSIGN_OR_RETURN(Indices order, Indices::Zeros(values.shape()));
  ASSIGN_OR_RETURN(Indices keys, Indices::Zeros(values.shape()));
  std::iota(order.mutable_data(), order.mutable_data() + order.size(), int64_t{0});
  std::sort(order.mutable_data(), order.mutable_data() + order.size(),
            [&](int64_t a, int64_t b) { return strings[a] < strings[b]; });
  for (int64_t i = 1; i < order.size(); ++i) {
    const bool is_repeat = strings[order[i]] == strings[order[i - 1]];
    keys.mutable_data()[order[i]] = is_repeat ? keys[order[i - 1]] : i;
  }
  return keys;
}

// Returns a group for each distinct value of each set, in order.
absl::StatusOr<IndexGroups> DistinctMembers(const Tensor& indices, const Tensor& values) {
  ASSIGN_OR_RETURN(const Indices ranks, SortKeys(values));
  ASSIGN_OR_RETURN(Tensor keys, Cloned(indices));
  PlaceAlong(ranks.tensor(), 1, keys.dim(1) - 1, keys);
  return IndexGroups::Of(keys);
}

absl::Status SetSize(KernelContext& context) {
  ASSIGN_OR_RETURN(const SetMembers sets, SetMembers::Read(context, 0, true));
  ASSIGN_OR_RETURN(const IndexGroups members, DistinctMembers(sets.indices, sets.values));
  ASSIGN_OR_RETURN(Indices sizes, Indices::Zeros(sets.shape));
  for (int64_t i = 0; i < members.size(); ++i) {
    const auto set = sets.indices.values<int64_t>().subspan(members[i][0] * sets.indices.dim(1),
                                                            sets.shape.size());
    ++sizes.mutable_data()[Position(set, sets.shape)];
  }
  return SetIndices(context, 0, sizes);
}

// Makes the last index of each member its place in its set. Returns the size of the largest set.
int64_t NumberMembers(Tensor& indices) {
  const int64_t rank = indices.dim(1);
  int64_t largest = 0;
  for (int64_t i = 0; i < indices.dim(0); ++i) {
    int64_t* const index = &indices.mutable_values<int64_t>()[i * rank];
    const bool continues = i > 0 && std::equal(index, index + rank - 1, index - rank);
    index[rank - 1] = continues ? index[-1] + 1 : 0;
    largest = std::max(largest, index[rank - 1] + 1);
  }
  return largest;
}

// The number of inputs says which of the two are sparse.
absl::Status CombineSets(KernelContext& context, const std::string& operation) {
  const bool is_a_sparse = context.input_count() == 6;
  ASSIGN_OR_RETURN(const SetMembers a, SetMembers::Read(context, 0, is_a_sparse));
  ASSIGN_OR_RETURN(const SetMembers b,
                   SetMembers::Read(context, is_a_sparse ? 3 : 1, context.input_count() > 2));
  if (a.shape != b.shape) return IncompatibleShapes(a.shape, b.shape);
  ASSIGN_OR_RETURN(const Tensor indices, JoinedRows(std::array{a.indices, b.indices}));
  ASSIGN_OR_RETURN(const Tensor values, JoinedRows(std::array{a.values, b.values}));
  ASSIGN_OR_RETURN(const IndexGroups members, DistinctMembers(indices, values));
  const bool keeps_shared = operation == "union" || operation == "intersection";
  const bool keeps_a = operation == "union" || operation == "a-b";
  const bool keeps_b = operation == "union" || operation == "b-a";
  ASSIGN_OR_RETURN(Indices kept, Indices::Zeros({members.size()}));
  int64_t count = 0;
  for (int64_t i = 0; i < members.size(); ++i) {
    const bool is_in_a = members[i].front() < a.values.size();
    const bool is_in_b = members[i].back() >= a.values.size();
    const bool is_kept = is_in_a && is_in_b ? keeps_shared : (is_in_a ? keeps_a : keeps_b);
    if (is_kept) kept.mutable_data()[count++] = members[i].front();
  }
  ASSIGN_OR_RETURN(kept, FirstIndices(kept, count));
  ASSIGN_OR_RETURN(Tensor places, Gathered(indices, kept));
  const Shape shape = Joined(a.shape, {NumberMembers(places)});
  context.set_output(0, std::move(places));
  RETURN_IF_ERROR(context.SetOutput(1, Gathered(values, kept)));
  return SetIndices(context, 2, {std::ssize(shape)}, shape);
}

KernelOr CreateSetOperation(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(
      const std::string operation,
      ReadChoice(setup.node, "set_operation", {"a-b", "b-a", "intersection", "union"}));
  return MakeKernel([=](KernelContext& context) { return CombineSets(context, operation); });
}

}  // namespace

void RegisterSetOps(Registry& registry) {
  const auto sparse = [](const char* set) {
    return absl::StrCat(set, "_indices: int64, ", set, "_values: T, ", set, "_shape: int64");
  };
  const auto add = [&](const char* kinds, const std::string& first, const std::string& second) {
    registry.Add(
        PureOp(absl::StrCat(kinds, "SetOperation(", first, ", ", second, ") -> (", sparse("result"),
                            "); set_operation: string, validate_indices=true"))
            .NeedsRealInputs(),
        CreateSetOperation);
  };
  add("DenseToDense", "set1: T", "set2: T");
  add("DenseToSparse", "set1: T", sparse("set2"));
  add("SparseToSparse", sparse("set1"), sparse("set2"));
  registry.Add(PureOp("SetSize(" + sparse("set") + ") -> (size: int32); validate_indices=true")
                   .NeedsRealInputs(),
               Stateless(SetSize));
}

}  // namespace graphtap
