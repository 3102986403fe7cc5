// The two ops of a dynamically quantized layer: floats to bytes, and a product of bytes.

#include <bit>
#include <cmath>

#include <absl/strings/strip.h>

#include "base/status.h"
#include "graphtap/base/mutex.h"
#include "runtime/cpu/gemm.h"
#include "runtime/cpu/instruction_sets.h"
#include "runtime/cpu/integers/byte_gemm.h"
#include "runtime/cpu/integers/integer_gemm.h"
#include "runtime/cpu/integers/quantize.h"
#include "runtime/cpu/onednn_convolution.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/math/formula.h"
#include "runtime/kernels/post_ops.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/buffer_pool.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Gives bytes whose range covers the floats and zero, and their scale and zero point. If a float is
// not finite then neither is the scale, so that the layer's result shows it.
absl::Status DynamicQuantize(KernelContext& context) {
  const Tensor& input = context.input(0);
  const float* const x = input.values<float>().data();
  const float least = FindExtremeFloat(FloatOp::kMinimum, 0, x, input.size());
  const float most = FindExtremeFloat(FloatOp::kMaximum, 0, x, input.size());
  const float scale = (most - least) / 255 == 0 ? 1 : (most - least) / 255;
  const float zero = std::isfinite(scale) ? std::rint(std::min(-least / scale, 255.0F)) : 0;
  context.set_output(1, Tensor::Scalar(scale));
  context.set_output(2, Tensor::Scalar(static_cast<uint8_t>(zero)));
  if (!std::isfinite(scale)) return context.SetOutput(0, Zeros(DType::kUint8, input.shape()));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, input.shape()));
  uint8_t* const out = output->mutable_values<uint8_t>().data();
  ThreadGroup(context.step().threads(), input.size() / 2)
      .ParallelFor(input.size(), [&](int64_t begin, int64_t end) {
        QuantizeAround(x + begin, scale, zero, out + begin, end - begin);
      });
  return absl::OkStatus();
}

// The right-hand side of a product, less its zero points, in one of three forms.
struct IntegerWeights {
  Tensor shorts;  // This form serves where neither of the others does.
  std::optional<PackedBytes> packed;
  Tensor bytes;  // This is for oneDNN's product, with the next two.
  std::vector<int32_t> column_sums;
  std::unique_ptr<OneDnnConvolution> product;
};

// oneDNN is several times as fast where the CPU has VNNI. It needs weights that fit a byte, and it
// gives its sums as floats, which must hold them exactly.
bool SuitsOneDnn(const Tensor& centred, std::vector<int32_t>& column_sums) {
  if (!HasExactInt8Products()) return false;
  const int64_t columns = centred.dim(1);
  std::vector<std::array<int64_t, 2>> totals(columns);  // Those of each sign are added up apart.
  const int16_t* next = centred.values<int16_t>().data();
  for (int64_t k = 0; k < centred.dim(0); ++k) {
    for (auto& total : totals) {
      const int weight = *next++;
      total[weight < 0 ? 1 : 0] += std::abs(weight);
      if (weight > INT8_MAX || weight < INT8_MIN || 255 * std::max(total[0], total[1]) > (1 << 24))
        return false;
    }
  }
  column_sums.resize(columns);
  std::ranges::transform(totals, column_sums.begin(), [](const auto& total) {
    return static_cast<int32_t>(total[0] - total[1]);
  });
  return centred.size() > 0;
}

absl::StatusOr<IntegerWeights> PrepareWeights(const Tensor& matrix, const Tensor& given_zeros,
                                              bool may_use_bytes) {
  RETURN_IF_ERROR(CheckRank(matrix, 2, "the weights"));
  const int64_t columns = matrix.dim(1);
  if (given_zeros.size() != 1 && given_zeros.size() != columns)
    return InvalidArgument("the weights have ", columns, " columns, and ", given_zeros.size(),
                           " zero points");
  ASSIGN_OR_RETURN(const Tensor zeros, CastTo(given_zeros, DType::kInt16));
  ASSIGN_OR_RETURN(Tensor centred, CastTo(matrix, DType::kInt16));
  const std::span<int16_t> values = centred.mutable_values<int16_t>();
  for (int64_t at = 0; at < centred.size(); at += zeros.size()) {
    std::ranges::transform(values.subspan(at), zeros.values<int16_t>(), &values[at], std::minus());
  }
  IntegerWeights weights;
  if (may_use_bytes && SuitsOneDnn(centred, weights.column_sums)) {
    ASSIGN_OR_RETURN(weights.bytes, CastTo(centred, DType::kInt8));
    weights.product = std::make_unique<OneDnnConvolution>(
        OneDnnConvolution::Int8{DType::kUint8, DType::kFloat, std::vector<float>(columns, 1)});
    return weights;
  }
  if (may_use_bytes) {
    ASSIGN_OR_RETURN(weights.packed, PackBytes(centred));
    if (weights.packed) return weights;
  }
  ASSIGN_OR_RETURN(weights.shorts, PackIntegers(centred));
  return weights;
}

// To oneDNN, a matrix is an image of one row, with a pixel for each of its own.
absl::Status MultiplyWithOneDnn(const Tensor& left, int32_t zero, const IntegerWeights& weights,
                                Tensor& output, const ThreadGroup& workers) {
  const int64_t columns = output.dim(-1);
  Window window{.batch = 1, .channels = left.dim(-1), .output_channels = columns};
  window.axes[2].input = window.axes[2].output = output.size() / columns;
  RETURN_IF_ERROR(weights.product->Run(
      window, left.data(), [&] { return weights.bytes; }, output.data(), {}, workers));
  workers.ParallelFor(output.size() / columns, [&](int64_t begin, int64_t end) {
    const int32_t* const sums = weights.column_sums.data();
    for (int64_t row = begin; row < end; ++row) {
      int32_t* const out = output.mutable_values<int32_t>().data() + row * columns;
      for (int64_t j = 0; j < columns; ++j)
        out[j] = static_cast<int32_t>(std::bit_cast<float>(out[j])) - zero * sums[j];
    }
  });
  return absl::OkStatus();
}

absl::Status MultiplyInShorts(const Tensor& left, int32_t zero, const Tensor& packed,
                              Tensor& output, const ThreadGroup& workers) {
  const int64_t depth = left.dim(-1);
  const int64_t rows = output.size() / output.dim(-1);
  ASSIGN_OR_RETURN(Tensor centred, Tensor::Allocate(DType::kInt16, {rows, depth + depth % 2}));
  Dispatch(Types<int8_t, uint8_t>(), left.dtype(), [&]<typename T>() {
    for (int64_t row = 0; row < rows; ++row) {
      int16_t* const out = centred.mutable_values<int16_t>().data() + row * centred.dim(1);
      std::ranges::transform(left.values<T>().subspan(row * depth, depth), out,
                             [zero](T x) { return static_cast<int16_t>(x - zero); });
      if (depth % 2 == 1) out[depth] = 0;
    }
  });
  MultiplyIntegers(centred.values<int16_t>().data(), rows, packed, output.dim(-1),
                   output.mutable_values<int32_t>().data(), workers);
  return absl::OkStatus();
}

constexpr int kScaleInput = 4;

class IntegerMatMulKernel final : public Kernel {
 public:
  IntegerMatMulKernel(bool has_constant_weights, PostOps post_ops)
      : has_constant_weights_(has_constant_weights), post_ops_(std::move(post_ops)) {}

  absl::Status Compute(KernelContext& context) const override {
    ASSIGN_OR_RETURN(Tensor sums, Multiply(context));
    if (context.input_count() <= kScaleInput) return context.SetOutput(0, std::move(sums));
    const Tensor& scale = context.input(kScaleInput);
    const int64_t columns = sums.dim(-1);
    if (sums.size() == 0 || scale.rank() > 1 || (scale.size() != 1 && scale.size() != columns)) {
      ASSIGN_OR_RETURN(const Tensor reals, CastTo(sums, DType::kFloat));
      ASSIGN_OR_RETURN(Tensor scaled, (Formula(reals) * scale).value());
      return post_ops_.Finish(context, {std::move(scaled)});
    }
    ASSIGN_OR_RETURN(PostOps::Result result, post_ops_.Begin(context, DType::kFloat, sums.shape()));
    const int32_t* const from = sums.values<int32_t>().data();
    float* const to = result.tensor.mutable_values<float>().data();
    const ThreadGroup workers(context.step().threads(), sums.size());
    workers.ParallelFor(sums.size() / columns, [&](int64_t begin, int64_t end) {
      const int64_t at = begin * columns;
      ScaleSums(from + at, end - begin, columns, scale.values<float>().data(),
                scale.size() > 1 ? 1 : 0, result.epilogue.From(at), to + at);
    });
    return post_ops_.Finish(context, std::move(result));
  }

 private:
  absl::StatusOr<Tensor> Multiply(const KernelContext& context) const {
    const Tensor& left = context.input(0);
    const Tensor& right = context.input(1);
    if (left.rank() < 1 || right.rank() != 2 || left.dim(-1) != right.dim(0))
      return InvalidArgument("cannot multiply ", ShapeText(left.shape()), " by ",
                             ShapeText(right.shape()));
    ASSIGN_OR_RETURN(const int64_t given_zero, ReadIndex(context.input(2), "the zero point"));
    const auto zero = static_cast<int32_t>(given_zero);
    const int64_t columns = right.dim(1);
    Shape shape = left.shape();
    shape.back() = columns;
    ASSIGN_OR_RETURN(Tensor sums, Tensor::Allocate(DType::kInt32, shape));
    if (sums.size() == 0) return sums;
    ASSIGN_OR_RETURN(const std::shared_ptr<const IntegerWeights> weights, GetWeights(context));
    const int64_t rows = sums.size() / columns;
    const ThreadGroup workers(context.step().threads(),
                              ProductWork(rows, right.dim(0), columns) / 2);
    if (weights->product != nullptr) {
      RETURN_IF_ERROR(MultiplyWithOneDnn(left, zero, *weights, sums, workers));
    } else if (weights->packed) {
      MultiplyBytes(left.values<uint8_t>().data(), zero, rows, *weights->packed, columns,
                    sums.mutable_values<int32_t>().data(), workers);
    } else {
      RETURN_IF_ERROR(MultiplyInShorts(left, zero, weights->shorts, sums, workers));
    }
    return sums;
  }

  absl::StatusOr<std::shared_ptr<const IntegerWeights>> GetWeights(
      const KernelContext& context) const ABSL_LOCKS_EXCLUDED(mutex_) {
    const auto prepare = [&]() -> absl::StatusOr<std::shared_ptr<const IntegerWeights>> {
      const bool may_use_bytes = has_constant_weights_ && context.input(0).dtype() == DType::kUint8;
      ASSIGN_OR_RETURN(IntegerWeights weights,
                       PrepareWeights(context.input(1), context.input(3), may_use_bytes));
      return std::make_shared<const IntegerWeights>(std::move(weights));
    };
    if (!has_constant_weights_) return prepare();
    const MutexLock lock(mutex_);
    if (weights_ == nullptr) {
      const BufferPool::Scope heap(nullptr);
      ASSIGN_OR_RETURN(weights_, prepare());
    }
    return weights_;
  }

  const bool has_constant_weights_;
  const PostOps post_ops_;
  mutable Mutex mutex_;
  mutable std::shared_ptr<const IntegerWeights> weights_ ABSL_GUARDED_BY(mutex_);
};

KernelOr CreateIntegerMatMul(const KernelSetup& setup) {
  for (const DType dtype : std::span(setup.node.input_dtypes).first(kScaleInput)) {
    if (!IsOneOf(Types<int8_t, uint8_t>(), dtype)) return NoKernelFor(dtype);
  }
  ASSIGN_OR_RETURN(PostOps post_ops, PostOps::Create(setup.node, kScaleInput + 1));
  return std::make_unique<IntegerMatMulKernel>(
      setup.constants[1].has_value() && setup.constants[3].has_value(), std::move(post_ops));
}

}  // namespace

void RegisterIntegerOps(Registry& registry) {
  registry.Add(
      PureOp("_DynamicQuantize(x: float) -> (levels: uint8, scale: float, zero_point: uint8)"),
      Stateless(DynamicQuantize));
  registry.Add(
      PureOp(
          "_IntegerMatMul(a: Ta, b: Tb, a_zero_point: Ta, b_zero_point: Tb) -> (product: int32)"),
      CreateIntegerMatMul);
  registry.Add(PureOp(absl::StrCat("_ScaledIntegerMatMul(a: Ta, b: Tb, a_zero_point: Ta, "
                                   "b_zero_point: Tb, scale: float, args: TArgs...) -> "
                                   "(product: float); ",
                                   absl::StripPrefix(kPostOpAttrs, ", ")))
                   .FusesInto("_ScaledIntegerMatMul"),
               CreateIntegerMatMul);
}

}  // namespace graphtap
