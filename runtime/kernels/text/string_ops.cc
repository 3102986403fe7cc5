// Joining, measuring and cutting strings.

#include <absl/strings/ascii.h>

#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

absl::Status Join(KernelContext& context, const std::string& separator) {
  Shape shape;
  for (int k = 0; k < context.input_count(); ++k) {
    const Shape& given = context.input(k).shape();
    if (shape.empty()) shape = given;
    if (!given.empty() && given != shape) {
      return InvalidArgument("Input shapes do not match: ", ShapeText(shape), " vs. ",
                             ShapeText(given));
    }
  }
  TextBudget budget;
  return MakeStrings(context, shape, [&](int64_t i, std::string& out) -> absl::Status {
    for (int k = 0; k < context.input_count(); ++k) {
      const Tensor& input = context.input(k);
      if (k > 0) RETURN_IF_ERROR(budget.Append(separator, out));
      RETURN_IF_ERROR(budget.Append(input.values<std::string>()[input.rank() == 0 ? 0 : i], out));
    }
    return absl::OkStatus();
  });
}

absl::Status ReduceJoin(KernelContext& context, const std::string& separator, bool keep_dims) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(Shape axes, ReadIndices(context.input(1)));
  std::vector<bool> is_reduced(input.rank());
  int64_t count = 1;
  for (int64_t& axis : axes) {
    if (axis < -input.rank() || axis >= input.rank()) {
      return absl::OutOfRangeError(absl::StrCat("Invalid reduction dimension ", axis,
                                                " for input with ", input.rank(), " dimension(s)"));
    }
    if (axis < 0) axis += input.rank();
    if (is_reduced[axis]) return InvalidArgument("Duplicate reduction dimension ", axis);
    is_reduced[axis] = true;
    count *= input.shape()[axis];
  }
  Shape shape;
  Shape permutation;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!is_reduced[axis]) permutation.push_back(axis);
    if (!is_reduced[axis] || keep_dims) shape.push_back(is_reduced[axis] ? 1 : input.dim(axis));
  }
  // The axis that is listed first is joined first, so it must vary fastest.
  permutation.insert(permutation.end(), axes.rbegin(), axes.rend());
  ASSIGN_OR_RETURN(const Tensor rows, Transposed(input, permutation));
  TextBudget budget;
  return MakeStrings(context, shape, [&](int64_t i, std::string& out) -> absl::Status {
    for (int64_t k = 0; k < count; ++k) {
      if (k > 0) RETURN_IF_ERROR(budget.Append(separator, out));
      RETURN_IF_ERROR(budget.Append(rows.values<std::string>()[i * count + k], out));
    }
    return absl::OkStatus();
  });
}

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

KernelOr CreateLength(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const bool in_characters, CountsCharacters(setup.node));
  return MakeKernel([in_characters](KernelContext& context) {
    return MapStringsTo<int32_t>(context, [&](const std::string& text) {
      return static_cast<int32_t>(in_characters ? std::ranges::count_if(text, StartsCharacter)
                                                : std::ssize(text));
    });
  });
}

absl::Status Strip(KernelContext& context) {
  return MapStrings(context, [](const std::string& text) {
    return std::string(absl::StripAsciiWhitespace(text));
  });
}

// Returns nothing if `position` is out of range. A negative one counts from the end.
std::optional<absl::string_view> CutBytes(absl::string_view text, int64_t position,
                                          int64_t length) {
  if (position < -std::ssize(text) || position > std::ssize(text)) return std::nullopt;
  return text.substr(position < 0 ? position + text.size() : position, length);
}

std::optional<absl::string_view> CutCharacters(absl::string_view text, int64_t position,
                                               int64_t length) {
  std::vector<size_t> starts;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == 0 || StartsCharacter(text[i])) starts.push_back(i);
  }
  const int64_t count = std::ssize(starts);
  if (position < -count || position > count || (position < 0 && length < 0)) return std::nullopt;
  starts.push_back(text.size());
  const int64_t first = position < 0 ? position + count : position;
  const int64_t end = first + std::clamp<int64_t>(length, 0, count - first);
  return text.substr(starts[first], starts[end] - starts[first]);
}

absl::Status Substr(KernelContext& context, bool in_characters) {
  const Tensor& input = context.input(0);
  const Shape& given = context.input(1).shape();
  if (given != context.input(2).shape()) {
    return InvalidArgument("pos and len should have the same shape, got: ", ShapeText(given),
                           " vs. ", ShapeText(context.input(2).shape()));
  }
  const std::optional<Shape> shape = BroadcastShape(input.shape(), given);
  if (!shape) {
    return InvalidArgument("Incompatible shapes: ", ShapeText(input.shape()), " vs. ",
                           ShapeText(given));
  }
  ASSIGN_OR_RETURN(const Tensor positions, CastTo(context.input(1), DType::kInt64));
  ASSIGN_OR_RETURN(const Tensor lengths, CastTo(context.input(2), DType::kInt64));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, *shape));
  TextBudget budget;
  const auto cut = [&](int64_t from, int64_t bounds, int64_t to) -> absl::Status {
    const std::string& text = input.values<std::string>()[from];
    const int64_t position = positions.values<int64_t>()[bounds];
    const auto part = (in_characters ? CutCharacters : CutBytes)(text, position,
                                                                 lengths.values<int64_t>()[bounds]);
    if (part) return budget.Append(*part, output->mutable_values<std::string>()[to]);
    return InvalidArgument("pos ", position, " out of range for string b'", text, "' at index ",
                           to);
  };
  absl::Status status;
  WalkStrided(*shape, BroadcastStrides(input.shape(), shape->size()),
              BroadcastStrides(given, shape->size()), [&](const Stretch& stretch) {
                for (int64_t i = 0; i < stretch.length && status.ok(); ++i) {
                  status = cut(stretch.offsets[0] + i * stretch.strides[0],
                               stretch.offsets[1] + i * stretch.strides[1], stretch.position + i);
                }
              });
  return status;
}

KernelOr CreateSubstr(const KernelSetup& setup) {
  const DType dtype = setup.node.input_dtypes[1];
  if (!IsOneOf(kIntegerTypes, dtype)) return NoKernelFor(dtype);
  ASSIGN_OR_RETURN(const bool in_characters, CountsCharacters(setup.node));
  return MakeKernel([=](KernelContext& context) { return Substr(context, in_characters); });
}

// As in TensorFlow, a separator follows only text that is not empty.
absl::Status UnsortedSegmentJoin(KernelContext& context, const std::string& separator) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const Indices ids, Indices::Read(context.input(1)));
  ASSIGN_OR_RETURN(const int64_t segments, ReadCount(context.input(2), "num_segments"));
  RETURN_IF_ERROR(CheckStartsWith(input, ids.shape(), "segment_ids"));
  RETURN_IF_ERROR(ids.CheckAllBelow(segments, "segment_ids"));
  const Shape row = Dims(input.shape(), ids.shape().size());
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, Joined({segments}, row)));
  const int64_t width = Product(row);
  TextBudget budget;
  for (int64_t i = 0; i < input.size(); ++i) {
    std::string& out = output->mutable_values<std::string>()[ids[i / width] * width + i % width];
    if (!out.empty()) RETURN_IF_ERROR(budget.Append(separator, out));
    RETURN_IF_ERROR(budget.Append(input.values<std::string>()[i], out));
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterStringOps(Registry& registry) {
  registry.Add(PureOp("UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, num_segments: "
                      "Tnumsegments) -> (output: string); separator='', Tnumsegments=int32")
                   .NeedsRealInputs(),
               WithAttrs(UnsortedSegmentJoin, "separator"));
  registry.Add(PureOp("StringJoin(inputs: N*string) -> (output: string); separator=''"),
               WithAttrs(Join, "separator"));
  registry.Add(PureOp("ReduceJoin(inputs: string, reduction_indices: int32) -> (output: string); "
                      "keep_dims=false, separator=''"),
               WithAttrs(ReduceJoin, "separator", "keep_dims"));
  registry.Add(PureOp("StringLength(input: string) -> (output: int32); unit='BYTE'"), CreateLength);
  registry.Add(PureOp("StringStrip(input: string) -> (output: string)"), Stateless(Strip));
  registry.Add(PureOp("Substr(input: string, pos: T, len: T) -> (output: string); unit='BYTE'"),
               CreateSubstr);
}

}  // namespace graphtap
