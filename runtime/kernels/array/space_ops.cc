// Ops that move blocks of an image into its batch or its depth, and back.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/margins.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

// Sees the tensor as `split`, permutes those axes, and sees the result as `merged`.
absl::StatusOr<Tensor> Rearranged(const Tensor& tensor, const Shape& split,
                                  const Shape& permutation, Shape merged) {
  RETURN_IF_ERROR(CountElements(split).status());
  RETURN_IF_ERROR(CountElements(merged).status());
  ASSIGN_OR_RETURN(const Tensor moved, Transposed(tensor.Reshaped(split), permutation));
  return moved.Reshaped(std::move(merged));
}

struct Blocking {
  Shape block;
  int64_t block_size = 0;  // The product of `block`.
  Margins margins;
};

absl::StatusOr<Blocking> ReadBlocking(const KernelContext& context) {
  const Tensor& input = context.input(0);
  Blocking blocking;
  ASSIGN_OR_RETURN(blocking.block, ReadVector(context.input(1), "block_shape"));
  if (std::ranges::any_of(blocking.block, [](int64_t size) { return size < 1; })) {
    return InvalidArgument("block_shape must be positive, not ", IndexText(blocking.block));
  }
  ASSIGN_OR_RETURN(blocking.block_size, CountElements(blocking.block));
  const auto count = static_cast<int>(blocking.block.size());
  RETURN_IF_ERROR(CheckMinRank(input, count + 1, "input"));
  ASSIGN_OR_RETURN(blocking.margins, Margins::Read(context.input(2), input.rank(), 1, count));
  return blocking;
}

absl::Status SpaceToBatch(KernelContext& context) {
  ASSIGN_OR_RETURN(const Blocking blocking, ReadBlocking(context));
  ASSIGN_OR_RETURN(const Tensor padded, Padded(context.input(0), blocking.margins));
  const int64_t count = std::ssize(blocking.block);
  Shape shape = padded.shape();
  // From [batch, outer 0, block 0, ..., rest] to [blocks..., batch, outers..., rest].
  Shape split = {shape[0]};
  Shape blocks;
  Shape outers = {0};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t block = blocking.block[i];
    if (shape[i + 1] % block != 0) {
      return InvalidArgument("padded_shape[", i, "]=", shape[i + 1],
                             " is not divisible by block_shape[", i, "]=", block);
    }
    shape[i + 1] /= block;
    split.insert(split.end(), {shape[i + 1], block});
    outers.push_back(2 * i + 1);
    blocks.push_back(2 * i + 2);
  }
  split.push_back(Product(shape, count + 1));
  outers.push_back(2 * count + 1);
  ASSIGN_OR_RETURN(shape[0], MultiplySizes(shape[0], blocking.block_size));
  return context.SetOutput(0, Rearranged(padded, split, Joined(blocks, outers), shape));
}

absl::Status BatchToSpace(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const Blocking blocking, ReadBlocking(context));
  const int64_t count = std::ssize(blocking.block);
  Shape shape = input.shape();
  if (shape[0] % blocking.block_size != 0) {
    return InvalidArgument("Input batch dimension (", shape[0],
                           ") is not divisible by product of block sizes (", blocking.block_size,
                           ")");
  }
  shape[0] /= blocking.block_size;
  // From [blocks..., batch, outers..., rest] to [batch, outer 0, block 0, ..., rest].
  Shape split = Joined(blocking.block, Dims(shape, 0, count + 1));
  split.push_back(Product(shape, count + 1));
  Shape permutation = {count};
  Shape cropped = shape;
  for (int64_t axis = 1; axis <= count; ++axis) {
    permutation.insert(permutation.end(), {count + axis, axis - 1});
    ASSIGN_OR_RETURN(shape[axis], MultiplySizes(shape[axis], blocking.block[axis - 1]));
    cropped[axis] = shape[axis] - blocking.margins.before[axis];
    if (cropped[axis] < blocking.margins.after[axis]) {
      return InvalidArgument("the crops of axis ", axis, " exceed its size, ", shape[axis]);
    }
    cropped[axis] -= blocking.margins.after[axis];
  }
  permutation.push_back(2 * count + 1);
  ASSIGN_OR_RETURN(const Tensor whole, Rearranged(input, split, permutation, shape));
  return context.SetOutput(0, Sliced(whole, blocking.margins.before, cropped));
}

absl::StatusOr<Tensor> SpaceToDepth(const Tensor& input, int64_t block) {
  if (input.dim(1) % block != 0 || input.dim(2) % block != 0) {
    return InvalidArgument("Image width ", input.dim(2), " and height ", input.dim(1),
                           " should be divisible by block_size: ", block);
  }
  const int64_t height = input.dim(1) / block;
  const int64_t width = input.dim(2) / block;
  ASSIGN_OR_RETURN(const int64_t depth, MultiplySizes(input.dim(3), block * block));
  return Rearranged(input, {input.dim(0) * height, block, width, block * input.dim(3)},
                    {0, 2, 1, 3}, {input.dim(0), height, width, depth});
}

absl::StatusOr<Tensor> DepthToSpace(const Tensor& input, int64_t block) {
  if (input.dim(3) % (block * block) != 0) {
    return InvalidArgument("Input depth dimension ", input.dim(3),
                           " should be divisible by: ", block * block);
  }
  ASSIGN_OR_RETURN(const int64_t height, MultiplySizes(input.dim(1), block));
  ASSIGN_OR_RETURN(const int64_t width, MultiplySizes(input.dim(2), block));
  return Rearranged(input, {input.dim(0) * input.dim(1), input.dim(2), block, input.dim(3) / block},
                    {0, 2, 1, 3}, {input.dim(0), height, width, input.dim(3) / (block * block)});
}

KernelFactory DepthKernel(absl::StatusOr<Tensor> (*rearrange)(const Tensor&, int64_t)) {
  return [rearrange](const KernelSetup& setup) -> KernelOr {
    RETURN_IF_ERROR(ReadChoice(setup.node, "data_format", {"NHWC"}).status());
    const auto block = setup.node.Get<int64_t>("block_size");
    if (block < 2) return InvalidArgument("Block size should be > 1, but was: ", block);
    RETURN_IF_ERROR(MultiplySizes(block, block).status());
    return MakeKernel([=](KernelContext& context) -> absl::Status {
      RETURN_IF_ERROR(CheckRank(context.input(0), 4, "input"));
      return context.SetOutput(0, rearrange(context.input(0), block));
    });
  };
}

// Says how a window moves along the height or the width.
struct PatchAxis {
  int64_t size;
  int64_t stride;
  int64_t rate;
};

absl::StatusOr<Tensor> Patches(const Tensor& images, std::array<PatchAxis, 2> patch_axes,
                               bool is_same) {
  RETURN_IF_ERROR(CheckRank(images, 4, "images"));
  Margins margins{Shape(4), Shape(4)};
  Shape shape = images.shape();
  for (const int axis : {1, 2}) {
    const auto [size, stride, rate] = patch_axes[axis - 1];
    const int64_t reach = (size - 1) * rate + 1;
    ASSIGN_OR_RETURN(const int64_t room, AddSizes(shape[axis], stride - (is_same ? 1 : reach)));
    shape[axis] = room / stride;
    if (shape[axis] < 0) {
      return InvalidArgument("Computed output size would be negative: ", shape[axis]);
    }
    if (is_same) {
      const int64_t excess = (shape[axis] - 1) * stride - images.dim(axis) + reach;
      margins.before[axis] = std::max<int64_t>(excess, 0) / 2;
      margins.after[axis] = std::max<int64_t>(excess, 0) - margins.before[axis];
    }
    ASSIGN_OR_RETURN(shape[3], MultiplySizes(shape[3], size));
  }
  ASSIGN_OR_RETURN(Tensor patches, Tensor::Allocate(images.dtype(), shape));
  if (patches.size() == 0) return patches;
  ASSIGN_OR_RETURN(const Tensor padded, Padded(images, margins));
  const Shape steps = RowMajor(padded.shape()).strides;
  // A step that is never taken may be too long to compute.
  const auto step = [&](int axis, int64_t by) {
    return std::min(by, padded.dim(axis)) * steps[axis];
  };
  const Shape split = {shape[0],           shape[1],           shape[2],
                       patch_axes[0].size, patch_axes[1].size, images.dim(3)};
  const View view{0,
                  {steps[0], step(1, patch_axes[0].stride), step(2, patch_axes[1].stride),
                   step(1, patch_axes[0].rate), step(2, patch_axes[1].rate), 1}};
  CopyBlock(split, padded, view, patches, RowMajor(split));
  return patches;
}

KernelOr CreateExtractImagePatches(const KernelSetup& setup) {
  std::array<PatchAxis, 2> patch_axes{};
  for (const auto& [name, member] : {std::pair("ksizes", &PatchAxis::size),
                                     {"strides", &PatchAxis::stride},
                                     {"rates", &PatchAxis::rate}}) {
    const auto values = setup.node.Get<std::vector<int64_t>>(name);
    if (values.size() != 4) return InvalidArgument(name, " must have 4 values");
    if (values[0] != 1 || values[3] != 1) {
      return absl::UnimplementedError(absl::StrCat("Only support ", name, " across space."));
    }
    for (const int i : {0, 1}) {
      if (values[i + 1] < 1 || !std::in_range<int32_t>(values[i + 1])) {
        return absl::OutOfRangeError(absl::StrCat(name, " is out of range."));
      }
      patch_axes[i].*member = values[i + 1];
    }
  }
  ASSIGN_OR_RETURN(const std::string padding, ReadChoice(setup.node, "padding", {"SAME", "VALID"}));
  return MakeKernel([patch_axes, is_same = padding == "SAME"](KernelContext& context) {
    return context.SetOutput(0, Patches(context.input(0), patch_axes, is_same));
  });
}

}  // namespace

void RegisterSpaceOps(Registry& registry) {
  registry.Add(PureOp("SpaceToBatchND(input: T, block_shape: Tblock_shape, paddings: Tpaddings) -> "
                      "(output: T); Tblock_shape=int32, Tpaddings=int32"),
               Stateless(SpaceToBatch));
  registry.Add(PureOp("BatchToSpaceND(input: T, block_shape: Tblock_shape, crops: Tcrops) -> "
                      "(output: T); Tblock_shape=int32, Tcrops=int32"),
               Stateless(BatchToSpace));
  registry.Add(PureOp("SpaceToDepth(input: T) -> (output: T); block_size: int, data_format='NHWC'"),
               DepthKernel(SpaceToDepth));
  registry.Add(PureOp("DepthToSpace(input: T) -> (output: T); block_size: int, data_format='NHWC'"),
               DepthKernel(DepthToSpace));
  registry.Add(PureOp("ExtractImagePatches(images: T) -> (patches: T); ksizes: ints, "
                      "strides: ints, rates: ints, padding: string"),
               CreateExtractImagePatches);
}

}  // namespace graphtap
