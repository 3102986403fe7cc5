#include "runtime/device/ops/launch.h"

#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/cast.h"

namespace graphtap::gpu {
namespace {

struct MapAxis {
  int64_t size = 1;
  std::array<int64_t, 4> strides{};
};
using MapAxes = absl::InlinedVector<MapAxis, kMaxAxes>;

// Drops axes of size 1, and joins neighbours that every operand walks as one.
MapAxes Simplify(const Shape& shape, const std::array<Operand, 4>& operands) {
  MapAxes axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    MapAxis axis{shape[i]};
    bool joins = !axes.empty();
    for (size_t k = 0; k < operands.size(); ++k) {
      if (operands[k].array.address != 0) axis.strides[k] = operands[k].view.strides[i];
      joins = joins && axes.back().strides[k] == axis.strides[k] * axis.size;
    }
    if (joins) {
      axes.back() = {axes.back().size * axis.size, axis.strides};
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

void Advance(Array& array, int64_t elements) { array.address += elements * BytesOf(array.type); }

// The host loops over the axes that a command has no room for.
void LaunchAxes(Map map, std::span<const MapAxis> axes) {
  if (axes.size() > kMaxAxes) {
    for (int64_t i = 0; i < axes[0].size; ++i) {
      LaunchAxes(map, axes.subspan(1));
      for (size_t k = 0; k < map.arrays.size(); ++k) Advance(map.arrays[k], axes[0].strides[k]);
    }
    return;
  }
  map.count = 1;
  for (const MapAxis& axis : axes) {
    map.count *= map.sizes[map.rank] = Narrow(axis.size);
    for (size_t k = 0; k < map.arrays.size(); ++k)
      map.strides[k][map.rank] = Narrow(axis.strides[k]);
    ++map.rank;
  }
  Launch(map);
}

// Short chunks keep every core busy, and sums of floats accurate.
constexpr int64_t kWarpChunk = 1024;
constexpr int64_t kThreadChunk = 64;

}  // namespace

absl::Status Decline() { return {absl::StatusCode::kAborted, ""}; }

bool IsDeclined(const absl::Status& status) { return absl::IsAborted(status); }

void LaunchMap(const Formula& formula, const Shape& shape, const std::array<Operand, 4>& operands) {
  if (Product(shape) == 0) return;
  Map map{formula};
  for (size_t k = 0; k < operands.size(); ++k) {
    map.arrays[k] = operands[k].array;
    Advance(map.arrays[k], operands[k].view.offset);
  }
  LaunchAxes(map, Simplify(shape, operands));
}

absl::StatusOr<Shape> BroadcastAll(Arguments arguments) {
  std::optional<Shape> shape = Shape();
  for (const Tensor& argument : arguments) {
    shape = BroadcastShape(*shape, argument.shape());
    if (!shape) return Decline();
  }
  return *std::move(shape);
}

void MapInto(const Formula& formula, Arguments arguments, const Tensor& out) {
  std::array<Operand, 4> operands;
  Operand* next = operands.data();
  for (const Tensor& argument : arguments) {
    *next++ = {ArrayOf(argument), {0, BroadcastStrides(argument.shape(), out.rank())}};
  }
  operands[Map::kOutput] = {ArrayOf(out), RowMajor(out.shape())};
  LaunchMap(formula, out.shape(), operands);
}

absl::StatusOr<Tensor> Mapped(const Formula& formula, Arguments arguments) {
  ASSIGN_OR_RETURN(Shape shape, BroadcastAll(arguments));
  ASSIGN_OR_RETURN(Tensor out,
                   Tensor::Allocate(arguments.begin()->get().dtype(), std::move(shape)));
  MapInto(formula, arguments, out);
  return out;
}

absl::Status MapToOutput(const Formula& formula, Arguments arguments, KernelContext& context) {
  ASSIGN_OR_RETURN(const Shape shape, BroadcastAll(arguments));
  ASSIGN_OR_RETURN(const Tensor* const out, context.ReuseInputOrAllocate(shape));
  MapInto(formula, arguments, *out);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Reduced(const Reduction& reduction, const Tensor& input, const Shape& axes,
                               DType dtype) {
  Shape kept;
  Shape order;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (std::ranges::count(axes, axis) > 0) continue;
    kept.push_back(input.dim(axis));
    order.push_back(axis);
  }
  Tensor from = input;
  int64_t inner = 1;
  if (!axes.empty() && axes.back() - axes.front() < std::ssize(axes)) {
    inner = Product(input.shape(), axes.back() + 1);
  } else {  // They are not neighbours, so they are moved to the end.
    ASSIGN_OR_RETURN(from, Transposed(input, Joined(order, axes)));
  }
  const int64_t results = Product(kept);
  const int64_t whole_length = input.size() / results;
  Reduce pass{reduction.before, reduction.combine};
  pass.outer = Narrow(results / inner);
  pass.inner = Narrow(inner);
  for (pass.length = Narrow(whole_length);; pass.length = pass.chunks) {
    pass.by_warp = inner < kWarpSize && pass.length >= kWarpSize;
    pass.chunk_length = Narrow(pass.by_warp ? kWarpChunk : kThreadChunk);
    pass.chunks = (pass.length - 1) / pass.chunk_length + 1;
    const bool is_last = pass.chunks == 1;
    if (is_last && reduction.is_mean) pass.divisor = static_cast<float>(whole_length);
    ASSIGN_OR_RETURN(Tensor to, is_last ? Tensor::Allocate(dtype, kept)
                                        : Tensor::Allocate(DType::kFloat, {results * pass.chunks}));
    pass.in = ArrayOf(from);
    pass.out = ArrayOf(to);
    Launch(pass);
    if (is_last) return to;
    from = std::move(to);
    pass.before = Function::kIdentity;
  }
}

absl::StatusOr<Tensor> ReducedToScalar(const Reduction& reduction, const Tensor& input,
                                       DType dtype) {
  return Reduced(reduction, input.Reshaped({input.size()}), {0}, dtype);
}

absl::StatusOr<Tensor> UploadIndices(const Tensor& indices, int64_t limit, const Node& node) {
  ASSIGN_OR_RETURN(const Indices wide, OrDecline(Indices::Read(indices)));
  if (wide.size() == 0 || !wide.CheckAllBelow(limit, "").ok()) return Decline();
  ASSIGN_OR_RETURN(const Tensor narrow, CastTo(indices, DType::kInt32));
  return DeviceContext::Current().Upload(narrow, &node);
}

}  // namespace graphtap::gpu
