// Sizes, axes and indices by ONNX's rules, for TensorFlow's ops to use. Each op here is given a
// tensor's sizes and not the tensor, which can so stay on a GPU.

#include <numeric>

#include "base/status.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

using Lists = absl::InlinedVector<Shape, 4>;
using SizeRule = absl::StatusOr<Lists> (*)(const Shape& sizes, std::span<const Shape> settings);

int RankOf(const Shape& sizes) { return static_cast<int>(sizes.size()); }

Shape Counting(int64_t first, int64_t end) {
  Shape numbers(std::max<int64_t>(end - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

absl::StatusOr<int> OneAxis(const Shape& setting, int rank) {
  if (setting.size() != 1) return InvalidArgument("there must be one axis");
  return ResolveAxis(setting[0], rank);
}

// An empty list of axes stands for the first `count`.
absl::StatusOr<Shape> SomeAxes(Shape axes, size_t count, int rank) {
  if (axes.empty() && count <= kMaxRank) axes = Counting(0, static_cast<int64_t>(count));
  if (axes.size() != count) return InvalidArgument(axes.size(), " axes are given for ", count);
  for (int64_t& axis : axes) {
    ASSIGN_OR_RETURN(axis, ResolveAxis(axis, rank));
  }
  if (std::set(axes.begin(), axes.end()).size() < count)
    return InvalidArgument("an axis is repeated");
  return axes;
}

absl::StatusOr<Lists> SizesAlong(const Shape& sizes, std::span<const Shape> settings) {
  ASSIGN_OR_RETURN(const int axis, OneAxis(settings[0], RankOf(sizes)));
  Shape result(sizes.size() - axis, 1);
  result[0] = -1;
  return Lists{result};
}

absl::StatusOr<Lists> SwapWithLast(const Shape& sizes, std::span<const Shape> settings) {
  ASSIGN_OR_RETURN(const int axis, OneAxis(settings[0], RankOf(sizes)));
  Shape order = Counting(0, RankOf(sizes));
  std::swap(order[axis], order.back());
  return Lists{order};
}

absl::StatusOr<Lists> AxesOrAll(const Shape& sizes, std::span<const Shape> settings) {
  return Lists{settings[0].empty() ? Counting(0, RankOf(sizes)) : settings[0]};
}

absl::StatusOr<Lists> AxesFrom(const Shape& sizes, std::span<const Shape> settings) {
  ASSIGN_OR_RETURN(const int axis, OneAxis(settings[0], RankOf(sizes)));
  return Lists{Counting(axis, RankOf(sizes))};
}

absl::StatusOr<Lists> SizesForZeros(const Shape& sizes, std::span<const Shape> settings) {
  Shape result = settings[0];
  for (size_t i = 0; i < result.size(); ++i) {
    if (result[i] != 0) continue;
    if (i >= sizes.size()) return InvalidArgument(ShapeText(sizes), " has no size ", i, " to keep");
    result[i] = sizes[i];
  }
  return Lists{result};
}

absl::StatusOr<Lists> UnsqueezedSizes(const Shape& sizes, std::span<const Shape> settings) {
  ASSIGN_OR_RETURN(Shape axes,
                   SomeAxes(settings[0], settings[0].size(), RankOf(sizes) + RankOf(settings[0])));
  std::ranges::sort(axes);
  Shape result = sizes;
  for (const int64_t axis : axes) result.insert(result.begin() + axis, 1);
  return Lists{result};
}

absl::StatusOr<Lists> SqueezedSizes(const Shape& sizes, std::span<const Shape> settings) {
  ASSIGN_OR_RETURN(const Shape axes, SomeAxes(settings[0], settings[0].size(), RankOf(sizes)));
  Shape result;
  for (int i = 0; i < RankOf(sizes); ++i) {
    const bool goes = axes.empty() ? sizes[i] == 1 : std::ranges::count(axes, i) > 0;
    if (goes && sizes[i] != 1)
      return InvalidArgument("axis ", i, " of ", ShapeText(sizes), " is not 1");
    if (!goes) result.push_back(sizes[i]);
  }
  return Lists{result};
}

absl::StatusOr<Lists> FlatSizes(const Shape& sizes, std::span<const Shape> settings) {
  int axis = RankOf(sizes);
  if (settings[0] != Shape{axis}) {
    ASSIGN_OR_RETURN(axis, OneAxis(settings[0], axis));
  }
  return Lists{{Product(sizes, 0, axis), Product(sizes, axis)}};
}

absl::StatusOr<Lists> SplitSizes(const Shape& sizes, std::span<const Shape> settings) {
  constexpr int64_t kMaxParts = 1 << 20;
  ASSIGN_OR_RETURN(const int axis, OneAxis(settings[0], RankOf(sizes)));
  const int64_t count = settings[1].empty() ? 0 : settings[1][0];
  if (count < 1 || count > kMaxParts)
    return InvalidArgument("cannot split into ", count, " parts: there must be from 1 to ",
                           kMaxParts);
  const int64_t each = sizes[axis] / count + (sizes[axis] % count != 0 ? 1 : 0);
  Shape parts(count);
  int64_t left = sizes[axis];
  for (int64_t& part : parts) left -= part = std::min(each, left);
  return Lists{parts};
}

absl::StatusOr<Lists> SliceBounds(const Shape& sizes, std::span<const Shape> settings) {
  const Shape& starts = settings[0];
  ASSIGN_OR_RETURN(const Shape axes, SomeAxes(settings[2], starts.size(), RankOf(sizes)));
  const Shape steps = settings[3].empty() ? Shape(starts.size(), 1) : settings[3];
  if (settings[1].size() != starts.size() || steps.size() != starts.size())
    return InvalidArgument("starts, ends and steps differ in length");
  Lists bounds = {Shape(sizes.size(), 0), sizes, Shape(sizes.size(), 1)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = sizes[axes[i]];
    const int64_t back = steps[i] < 0 && size > 0 ? 1 : 0;
    const auto place = [&](int64_t at, int64_t least) {
      return std::clamp(at < 0 ? at + size : at, least, size - back);
    };
    const int64_t end = place(settings[1][i], -back);
    bounds[0][axes[i]] = place(starts[i], 0);
    bounds[1][axes[i]] = end < 0 ? -size - 1 : end;  // To TensorFlow, -1 is the last.
    bounds[2][axes[i]] = std::clamp(steps[i], -size - 1, size + 1);
  }
  return bounds;
}

// Returns the paddings, and before them where to cut and how much to keep.
absl::StatusOr<Lists> PadAmounts(const Shape& sizes, std::span<const Shape> settings) {
  const Shape& amounts = settings[0];
  const size_t count = settings[1].empty() ? sizes.size() : settings[1].size();
  if (amounts.size() != 2 * count) return InvalidArgument("there must be ", 2 * count, " pads");
  ASSIGN_OR_RETURN(const Shape axes, SomeAxes(settings[1], count, RankOf(sizes)));
  Lists plan = {Shape(2 * sizes.size(), 0), Shape(sizes.size(), 0), sizes};
  for (size_t i = 0; i < amounts.size(); ++i) {
    const int64_t axis = axes[i % count];
    if (amounts[i] < -plan[2][axis]) return InvalidArgument("the pads cut more than there is");
    plan[0][2 * axis + i / count] = std::max<int64_t>(amounts[i], 0);
    plan[2][axis] += std::min<int64_t>(amounts[i], 0);
    if (i < count) plan[1][axis] = -std::min<int64_t>(amounts[i], 0);
  }
  return plan;
}

absl::StatusOr<Shape> ReadSizes(const KernelContext& context) {
  ASSIGN_OR_RETURN(Shape sizes, ReadIndices(context.input(0)));
  RETURN_IF_ERROR(CountElements(sizes).status());
  return sizes;
}

void AddRule(Registry& registry, absl::string_view name, absl::string_view settings, int results,
             SizeRule rule) {
  const auto compute = [rule](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const Shape sizes, ReadSizes(context));
    Lists given(context.input_count() - 1);
    for (int i = 1; i < context.input_count(); ++i) {
      ASSIGN_OR_RETURN(given[i - 1], ReadIndices(context.input(i)));
    }
    ASSIGN_OR_RETURN(const Lists lists, rule(sizes, given));
    for (int k = 0; k < std::ssize(lists); ++k)
      RETURN_IF_ERROR(SetIndices(context, k, {std::ssize(lists[k])}, lists[k]));
    return absl::OkStatus();
  };
  registry.Add(PureOp(absl::StrCat(name, "(sizes: int64, ", settings, ") -> (first: int64",
                                   results > 1 ? ", second: int64, third: int64)" : ")")),
               [compute](const KernelSetup&) { return MakeKernel(compute); });
}

absl::StatusOr<int64_t> ResolveIndex(int64_t index, int64_t size) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  return InvalidArgument("the index ", index, " is not in [", -size, ", ", size, ")");
}

absl::Status FromStart(KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor given, CastTo(context.input(0), DType::kInt64));
  ASSIGN_OR_RETURN(const int64_t size, ReadCount(context.input(1), "size"));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, given.shape()));
  int64_t* next = output->mutable_values<int64_t>().data();
  for (const int64_t index : given.values<int64_t>()) {
    ASSIGN_OR_RETURN(*next++, ResolveIndex(index, size));
  }
  return absl::OkStatus();
}

// For GatherElements and ScatterElements, every element is a row.
absl::Status ElementRows(KernelContext& context) {
  ASSIGN_OR_RETURN(const Shape sizes, ReadSizes(context));
  const Tensor& indices = context.input(1);
  RETURN_IF_ERROR(CheckRank(indices, RankOf(sizes), "the indices"));
  ASSIGN_OR_RETURN(const int64_t given, ReadIndex(context.input(2), "axis"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, RankOf(sizes)));
  ASSIGN_OR_RETURN(Tensor* const picks, context.AllocateOutput(1, indices.shape()));
  const Shape strides = RowMajor(sizes).strides;
  for (int64_t i = 0; i < indices.size(); ++i) {
    int64_t& pick = picks->mutable_values<int64_t>()[i] = 0;
    for (int64_t rest = i, k = RankOf(sizes) - 1; k >= 0; rest /= indices.shape()[k--]) {
      ASSIGN_OR_RETURN(const int64_t index, ResolveIndex(k == axis ? indices.values<int64_t>()[i]
                                                                   : rest % indices.shape()[k],
                                                         sizes[k]));
      pick += index * strides[k];
    }
  }
  return SetIndices(context, 0, {1}, Shape{Product(sizes)});
}

// For GatherND and ScatterND, a row is what the batch and one tuple leave.
absl::Status TupleRows(KernelContext& context) {
  ASSIGN_OR_RETURN(const Shape sizes, ReadSizes(context));
  const Tensor& indices = context.input(1);
  ASSIGN_OR_RETURN(const int64_t batch_rank, ReadIndex(context.input(2), "batch_dims"));
  if (batch_rank < 0 || batch_rank >= indices.rank() ||
      indices.dim(-1) > RankOf(sizes) - batch_rank ||
      !std::equal(sizes.begin(), sizes.begin() + batch_rank, indices.shape().begin())) {
    return InvalidArgument("the indices ", ShapeText(indices.shape()), " do not fit ",
                           ShapeText(sizes));
  }
  const int64_t depth = indices.dim(-1);
  const Shape tuples(indices.shape().begin(), indices.shape().end() - 1);
  ASSIGN_OR_RETURN(Tensor* const picks, context.AllocateOutput(1, tuples));
  for (int64_t i = 0; i < picks->size(); ++i) {
    int64_t& pick = picks->mutable_values<int64_t>()[i] = i / Product(tuples, batch_rank);
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t size = sizes[batch_rank + k];
      ASSIGN_OR_RETURN(const int64_t index,
                       ResolveIndex(indices.values<int64_t>()[i * depth + k], size));
      pick = pick * size + index;
    }
  }
  Shape rows(sizes.begin() + batch_rank + depth, sizes.end());
  rows.insert(rows.begin(), Product(sizes, 0, batch_rank + depth));
  return SetIndices(context, 0, {std::ssize(rows)}, rows);
}

}  // namespace

void RegisterSizeOps(Registry& registry) {
  AddRule(registry, "_AxesFrom", "axis: int64", 1, AxesFrom);
  AddRule(registry, "_AxesOrAll", "axes: int64", 1, AxesOrAll);
  AddRule(registry, "_FlatSizes", "axis: int64", 1, FlatSizes);
  AddRule(registry, "_PadAmounts", "pads: int64, axes: int64", 3, PadAmounts);
  AddRule(registry, "_SizesAlong", "axis: int64", 1, SizesAlong);
  AddRule(registry, "_SizesForZeros", "wanted: int64", 1, SizesForZeros);
  AddRule(registry, "_SliceBounds", "starts: int64, ends: int64, axes: int64, steps: int64", 3,
          SliceBounds);
  AddRule(registry, "_SplitSizes", "axis: int64, count: int64", 1, SplitSizes);
  AddRule(registry, "_SqueezedSizes", "axes: int64", 1, SqueezedSizes);
  AddRule(registry, "_SwapWithLast", "axis: int64", 1, SwapWithLast);
  AddRule(registry, "_UnsqueezedSizes", "axes: int64", 1, UnsqueezedSizes);
  registry.Add(PureOp("_FromStart(indices: T, size: int64) -> (output: int64)"),
               Stateless(FromStart));
  constexpr const char* kRows =
      "(sizes: int64, indices: int64, axis: int64) -> (rows: int64, picks: int64)";
  registry.Add(PureOp(absl::StrCat("_ElementRows", kRows)), Stateless(ElementRows));
  registry.Add(PureOp(absl::StrCat("_TupleRows", kRows)), Stateless(TupleRows));
}

}  // namespace graphtap
