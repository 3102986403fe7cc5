// Ops that reduce the rows which share a segment id.

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/combiner.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/largest.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

enum class Divisor : uint8_t { kNone, kCount, kRootOfCount };

struct Reduction {
  Combine how;
  Divisor divisor = Divisor::kNone;
};

void DivideRow(Tensor& tensor, int64_t row, int64_t width, double divisor) {
  Dispatch(kNumberTypes, tensor.dtype(), [&]<typename T>() {
    for (T& value : tensor.mutable_values<T>().subspan(row * width, width)) {
      if constexpr (std::is_integral_v<T>) {
        value = static_cast<T>(value / static_cast<int64_t>(divisor));
      } else if constexpr (kIsComplex<T>) {
        value /= static_cast<typename T::value_type>(divisor);
      } else {
        value = static_cast<T>(Widen(value) / static_cast<Widened<T>>(divisor));
      }
    }
  });
}

// Returns how many segments sorted ids call for.
absl::StatusOr<int64_t> CountSegments(const Indices& ids) {
  if (!std::ranges::is_sorted(ids)) return InvalidArgument("segment ids are not increasing");
  if (ids.size() > 0 && ids[0] < 0) return InvalidArgument("segment ids must be >= 0");
  return AddSizes(ids.Max(), 1);
}

// Entry i of `ids` stands for row `rows[i]` of the data, or for row i if there are no `rows`.
absl::StatusOr<Tensor> ReduceSorted(const Tensor& given, const Indices* rows, const Indices& ids,
                                    int64_t segments, Reduction reduction) {
  // Of TensorFlow's kernels, only the sparse ones add up short floats as floats.
  const bool is_short = rows != nullptr && IsOneOf(Types<Half, Bfloat16>(), given.dtype());
  ASSIGN_OR_RETURN(const Tensor data, CastTo(given, is_short ? DType::kFloat : given.dtype()));
  ASSIGN_OR_RETURN(const Combiner combine, Combiner::Create(reduction.how, data.dtype()));
  const Shape shape = Joined({segments}, Dims(data.shape(), 1));
  ASSIGN_OR_RETURN(Tensor output,
                   (reduction.how == Combine::kMultiply ? Ones : Zeros)(data.dtype(), shape));
  const int64_t width = Product(shape, 1);
  for (int64_t i = 0, first = 0; i < ids.size(); ++i) {
    const int64_t row = rows == nullptr ? i : (*rows)[i];
    if (i == first) {
      CopyElements(data, row * width, output, ids[i] * width, width);
    } else {
      combine(data, row, output, ids[i], width);
    }
    if (i + 1 < ids.size() && ids[i + 1] == ids[i]) continue;
    const auto count = static_cast<double>(i + 1 - first);
    first = i + 1;
    if (reduction.divisor == Divisor::kNone) continue;
    DivideRow(output, ids[i], width,
              reduction.divisor == Divisor::kCount ? count : std::sqrt(count));
  }
  return CastTo(output, given.dtype());
}

absl::Status Segment(KernelContext& context, Reduction reduction) {
  ASSIGN_OR_RETURN(const Indices ids, Indices::Read(context.input(1), 1, "segment_ids"));
  RETURN_IF_ERROR(CheckStartsWith(context.input(0), ids.shape(), "segment_ids"));
  ASSIGN_OR_RETURN(const int64_t segments, CountSegments(ids));
  return context.SetOutput(0, ReduceSorted(context.input(0), nullptr, ids, segments, reduction));
}

absl::Status SparseSegment(KernelContext& context, Reduction reduction) {
  const Tensor& data = context.input(0);
  RETURN_IF_ERROR(CheckMinRank(data, 1, "data"));
  ASSIGN_OR_RETURN(const Indices rows, Indices::Read(context.input(1), 1, "indices"));
  ASSIGN_OR_RETURN(const Indices ids, Indices::Read(context.input(2), 1, "segment_ids"));
  if (rows.size() != ids.size()) {
    return InvalidArgument("segment_ids and indices should have same size.");
  }
  RETURN_IF_ERROR(rows.CheckAllBelow(data.dim(0), "indices"));
  ASSIGN_OR_RETURN(int64_t segments, CountSegments(ids));
  if (context.input_count() > 3) {
    ASSIGN_OR_RETURN(segments, ReadCount(context.input(3), "num_segments"));
    RETURN_IF_ERROR(ids.CheckAllBelow(segments, "segment_ids"));
  }
  return context.SetOutput(0, ReduceSorted(data, &rows, ids, segments, reduction));
}

// Returns what every segment starts from, and an empty one keeps.
absl::StatusOr<Tensor> Neutral(Combine how, DType dtype, Shape shape) {
  if (how == Combine::kAdd) return Zeros(dtype, std::move(shape));
  if (how == Combine::kMultiply) return Ones(dtype, std::move(shape));
  Tensor extreme;
  Dispatch(kRealTypes, dtype, [&]<typename T>() {
    if (how == Combine::kMin) {
      extreme = Tensor::Scalar(Largest<T>());
    } else if constexpr (std::is_integral_v<T>) {
      extreme = Tensor::Scalar(std::numeric_limits<T>::lowest());
    } else {
      extreme = Tensor::Scalar(static_cast<T>(-Widen(Largest<T>())));
    }
  });
  return Filled(extreme, std::move(shape));
}

absl::Status UnsortedSegment(KernelContext& context, Reduction reduction) {
  const Tensor& data = context.input(0);
  ASSIGN_OR_RETURN(const Combiner combine, Combiner::Create(reduction.how, data.dtype()));
  ASSIGN_OR_RETURN(const Indices ids, Indices::Read(context.input(1)));
  RETURN_IF_ERROR(CheckStartsWith(data, ids.shape(), "segment_ids"));
  ASSIGN_OR_RETURN(const int64_t segments, ReadCount(context.input(2), "num_segments"));
  const Shape row = Dims(data.shape(), ids.shape().size());
  ASSIGN_OR_RETURN(Tensor output, Neutral(reduction.how, data.dtype(), Joined({segments}, row)));
  const int64_t width = Product(row);
  for (int64_t i = 0; i < ids.size() && width > 0; ++i) {
    if (ids[i] >= segments) {
      return InvalidArgument("segment_ids", ids.PositionText(i), " = ", ids[i],
                             " is out of range [0, ", segments, ")");
    }
    if (ids[i] >= 0) combine(data, i, output, ids[i], width);
  }
  return context.SetOutput(0, std::move(output));
}

KernelFactory Reducing(absl::Status (*compute)(KernelContext&, Reduction), Reduction reduction) {
  return [=](const KernelSetup& setup) -> KernelOr {
    const DType dtype = setup.node.input_dtypes[0];
    if (!IsOneOf(kNumberTypes, dtype)) return NoKernelFor(dtype);
    return MakeKernel([=](KernelContext& context) { return compute(context, reduction); });
  };
}

}  // namespace

void RegisterSegmentOps(Registry& registry) {
  constexpr Reduction kSum{Combine::kAdd};
  constexpr Reduction kMean{Combine::kAdd, Divisor::kCount};
  constexpr Reduction kSqrtN{Combine::kAdd, Divisor::kRootOfCount};
  for (const auto& [name, reduction] : {std::pair("Sum", kSum),
                                        {"Mean", kMean},
                                        {"Prod", {Combine::kMultiply}},
                                        {"Min", {Combine::kMin}},
                                        {"Max", {Combine::kMax}}}) {
    registry.Add(
        PureOp(absl::StrCat("Segment", name, "(data: T, segment_ids: Tindices) -> (output: T)")),
        Reducing(Segment, reduction));
    if (reduction.divisor != Divisor::kNone) continue;
    registry.Add(PureOp(absl::StrCat("UnsortedSegment", name,
                                     "(data: T, segment_ids: Tindices, num_segments: Tnumsegments)"
                                     " -> (output: T); Tnumsegments=int32")),
                 Reducing(UnsortedSegment, reduction));
  }
  for (const auto& [name, reduction] :
       {std::pair("Sum", kSum), {"Mean", kMean}, {"SqrtN", kSqrtN}}) {
    constexpr absl::string_view kInputs = "(data: T, indices: Tidx, segment_ids: Tsegmentids";
    constexpr absl::string_view kRest =
        ") -> (output: T); Tidx=int32, Tsegmentids=int32, sparse_gradient=false";
    registry.Add(PureOp(absl::StrCat("SparseSegment", name, kInputs, kRest)).NeedsRealInputs(),
                 Reducing(SparseSegment, reduction));
    registry.Add(PureOp(absl::StrCat("SparseSegment", name, "WithNumSegments", kInputs,
                                     ", num_segments: Tnumsegments", kRest, ", Tnumsegments=int32"))
                     .NeedsRealInputs(),
                 Reducing(SparseSegment, reduction));
  }
}

}  // namespace graphtap
