// Ops that read or write one evenly spaced block of a tensor.

#include <bit>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

absl::Status Slice(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const Shape begin, ReadVector(context.input(1), "begin"));
  ASSIGN_OR_RETURN(Shape size, ReadVector(context.input(2), "size"));
  if (std::ssize(begin) != input.rank() || std::ssize(size) != input.rank()) {
    return InvalidArgument("Expected begin and size arguments to be 1-D tensors of size ",
                           input.rank(), ", but got shapes [", begin.size(), "] and [", size.size(),
                           "] instead.");
  }
  for (int i = 0; i < input.rank(); ++i) {
    if (begin[i] < 0 || begin[i] > input.dim(i)) {
      return InvalidArgument("Expected begin[", i, "] in [0, ", input.dim(i), "], but got ",
                             begin[i]);
    }
    const int64_t rest = input.dim(i) - begin[i];
    if (size[i] == -1) size[i] = rest;
    if (size[i] < 0 || size[i] > rest) {
      return InvalidArgument("Expected size[", i, "] in [0, ", rest, "], but got ", size[i]);
    }
  }
  return context.SetOutput(0, Sliced(input, begin, std::move(size)));
}

// Bit k of each says what entry k of a subscript such as [1:, ..., None, 2] is.
struct Masks {
  uint32_t begin;
  uint32_t end;
  uint32_t ellipsis;
  uint32_t new_axis;
  uint32_t shrink;
};

// The block that a subscript picks, built one entry at a time.
class Block {
 public:
  explicit Block(const Shape& whole) : whole_(whole), strides_(RowMajor(whole).strides) {}

  const Shape& shape() const { return shape_; }
  const View& view() const { return view_; }
  int axes_left() const { return static_cast<int>(whole_.size()) - axis_; }

  void AddNewAxis() { Append(1, 0); }

  void AddWholeAxes(int count) {
    for (; count > 0; --count, ++axis_) Append(whole_[axis_], strides_[axis_]);
  }

  absl::Status AddIndex(int64_t given, int64_t step) {
    if (step <= 0) return InvalidArgument("only stride 1 allowed on non-range indexing.");
    const int64_t index = given < 0 ? given + whole_[axis_] : given;
    if (index < 0 || index >= whole_[axis_]) {
      return InvalidArgument("slice index ", index, " of dimension ", axis_, " out of bounds.");
    }
    view_.offset += index * strides_[axis_++];
    return absl::OkStatus();
  }

  absl::Status AddRange(std::optional<int64_t> begin, std::optional<int64_t> end, int64_t step) {
    if (step == 0) return InvalidArgument("strides[", axis_, "] must be non-zero");
    const int64_t size = whole_[axis_];
    const int64_t low = step > 0 ? 0 : -1;
    const int64_t high = low + size;
    const auto resolve = [&](int64_t at) { return std::clamp(at < 0 ? at + size : at, low, high); };
    const int64_t default_begin = step > 0 ? low : high;
    const int64_t default_end = step > 0 ? high : low;
    const int64_t first = begin ? resolve(*begin) : default_begin;
    const int64_t span = (end ? resolve(*end) : default_end) - first;
    const int64_t sign = step > 0 ? 1 : -1;
    const int64_t count = span * sign > 0 ? (span - sign) / step + 1 : 0;
    if (count > 0) view_.offset += first * strides_[axis_];
    Append(count, count > 1 ? step * strides_[axis_] : 0);
    ++axis_;
    return absl::OkStatus();
  }

 private:
  void Append(int64_t size, int64_t stride) {
    shape_.push_back(size);
    view_.strides.push_back(stride);
  }

  const Shape whole_;
  const Shape strides_;
  int axis_ = 0;
  Shape shape_;
  View view_;
};

// Reads the subscript from inputs 1 to 3.
absl::StatusOr<Block> ReadSubscript(const KernelContext& context, const Masks& masks,
                                    const Shape& whole) {
  ASSIGN_OR_RETURN(const Shape begin, ReadVector(context.input(1), "begin"));
  ASSIGN_OR_RETURN(const Shape end, ReadVector(context.input(2), "end"));
  ASSIGN_OR_RETURN(const Shape steps, ReadVector(context.input(3), "strides"));
  if (begin.size() != steps.size() || end.size() != steps.size() || steps.size() >= 32) {
    return InvalidArgument(
        "Expected begin, end, and strides to be 1D equal size tensors of under 32 elements, but "
        "got shapes [",
        begin.size(), "], [", end.size(), "], and [", steps.size(), "] instead.");
  }
  const uint32_t uses_an_axis = ((1U << steps.size()) - 1) & ~(masks.ellipsis | masks.new_axis);
  Block block(whole);
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto has = [&](uint32_t mask) { return (mask >> i & 1) != 0; };
    if (has(masks.ellipsis)) {
      block.AddWholeAxes(block.axes_left() - std::popcount(uses_an_axis >> i));
    } else if (has(masks.new_axis)) {
      block.AddNewAxis();
    } else if (block.axes_left() == 0) {
      return InvalidArgument("Index out of range using input dim ", whole.size(),
                             "; input has only ", whole.size(), " dims");
    } else if (has(masks.shrink)) {
      RETURN_IF_ERROR(block.AddIndex(begin[i], steps[i]));
    } else {
      RETURN_IF_ERROR(block.AddRange(has(masks.begin) ? std::nullopt : std::optional(begin[i]),
                                     has(masks.end) ? std::nullopt : std::optional(end[i]),
                                     steps[i]));
    }
  }
  block.AddWholeAxes(block.axes_left());
  RETURN_IF_ERROR(CountElements(block.shape()).status());
  return block;
}

absl::Status StridedSlice(KernelContext& context, const Masks& masks) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const Block block, ReadSubscript(context, masks, input.shape()));
  if (block.view().offset == 0 && Product(block.shape()) == input.size()) {
    return context.SetOutput(0, input.Reshaped(block.shape()));
  }
  return context.SetOutput(0, Extracted(input, block.view(), block.shape()));
}

absl::Status StridedSliceGrad(KernelContext& context, const Masks& masks) {
  ASSIGN_OR_RETURN(Shape shape, ReadVector(context.input(0), "shape"));
  ASSIGN_OR_RETURN(Tensor output, Zeros(context.input(4).dtype(), std::move(shape)));
  ASSIGN_OR_RETURN(const Block block, ReadSubscript(context, masks, output.shape()));
  const Tensor& dy = context.input(4);
  if (dy.shape() != block.shape()) {
    return InvalidArgument("shape of dy was ", ShapeText(dy.shape()), " instead of ",
                           ShapeText(block.shape()));
  }
  CopyBlock(dy.shape(), dy, RowMajor(dy.shape()), output, block.view());
  return context.SetOutput(0, std::move(output));
}

absl::Status TensorStridedSliceUpdate(KernelContext& context, const Masks& masks) {
  ASSIGN_OR_RETURN(const Block block, ReadSubscript(context, masks, context.input(0).shape()));
  ASSIGN_OR_RETURN(Tensor* const output, context.ReuseOrCopyInput(0));
  if (Product(block.shape()) == 0) return absl::OkStatus();
  const Tensor& value = context.input(4);
  Shape shape = value.shape();
  while (shape.size() > block.shape().size() && shape[0] == 1) shape.erase(shape.begin());
  if (BroadcastShape(shape, block.shape()) != block.shape()) {
    return InvalidArgument("Cannot broadcast input shape ", ShapeText(value.shape()),
                           " into final shape ", ShapeText(block.shape()));
  }
  CopyBlock(block.shape(), value, {0, BroadcastStrides(shape, block.shape().size())}, *output,
            block.view());
  return absl::OkStatus();
}

OpDef StridedOp(absl::string_view signature) {
  return PureOp(absl::StrCat(signature,
                             " -> (output: T); begin_mask=0, end_mask=0, ellipsis_mask=0, "
                             "new_axis_mask=0, shrink_axis_mask=0"));
}

void AddStridedOp(Registry& registry, const OpDef& op,
                  absl::Status (*compute)(KernelContext&, const Masks&)) {
  const auto create = [compute](const KernelSetup& setup) -> KernelOr {
    const auto mask = [&](const char* name) {
      return static_cast<uint32_t>(setup.node.Get<int64_t>(name));
    };
    const Masks masks{mask("begin_mask"), mask("end_mask"), mask("ellipsis_mask"),
                      mask("new_axis_mask"), mask("shrink_axis_mask")};
    if (std::popcount(masks.ellipsis) > 1) {
      return InvalidArgument("Multiple ellipses in slice spec not allowed");
    }
    return MakeKernel([=](KernelContext& context) { return compute(context, masks); });
  };
  registry.Add(op, create);
}

}  // namespace

void RegisterSliceOps(Registry& registry) {
  registry.Add(
      PureOp("Slice(input: T, begin: Index, size: Index) -> (output: T)").OnlyMovesElements(),
      Stateless(Slice));
  AddStridedOp(registry,
               StridedOp("StridedSlice(input: T, begin: Index, end: Index, strides: Index)")
                   .OnlyMovesElements(),
               StridedSlice);
  AddStridedOp(
      registry,
      StridedOp("StridedSliceGrad(shape: Index, begin: Index, end: Index, strides: Index, dy: T)"),
      StridedSliceGrad);
  AddStridedOp(
      registry,
      StridedOp(
          "TensorStridedSliceUpdate(input: T, begin: Index, end: Index, strides: Index, value: T)"),
      TensorStridedSliceUpdate);
}

}  // namespace graphtap
