// Fourier transforms along the last one, two or three axes.

#include "runtime/kernels/math/fourier.h"

#include <unsupported/Eigen/FFT>

#include "base/status.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// A prime factor of the length costs time as its square.
constexpr int64_t kMaxFftFactor = 1 << 13;

absl::Status CheckLength(int64_t length) {
  if (length < 0 || length > kMaxFftLength) {
    return InvalidArgument("fft_length must be from 0 to ", kMaxFftLength, ", not ", length);
  }
  int64_t rest = length;
  for (int64_t factor = 2; factor <= kMaxFftFactor && rest > 1; ++factor) {
    while (rest % factor == 0) rest /= factor;
  }
  return rest <= 1
             ? absl::OkStatus()
             : InvalidArgument("fft_length ", length, " has a prime factor over ", kMaxFftFactor);
}

absl::Status TransformLastAxes(KernelContext& context, int count, FourierKind kind) {
  RETURN_IF_ERROR(CheckMinRank(context.input(0), count, "input"));
  ASSIGN_OR_RETURN(Tensor x, CastTo(context.input(0), DType::kComplex128));
  const int first = x.rank() - count;
  Shape lengths = Dims(x.shape(), first);
  if (kind.is_real) {
    ASSIGN_OR_RETURN(lengths, ReadIndices(context.input(1)));
    if (std::ssize(lengths) != count) {
      return InvalidArgument("fft_length must have ", count, " elements, not ", lengths.size());
    }
  }
  // Only the last axis is halved, so it goes first on the way to a spectrum and last on the way
  // back.
  for (int step = 0; step < count; ++step) {
    const int k = kind.is_inverse ? step : count - 1 - step;
    ASSIGN_OR_RETURN(x, FourierAlong(context, x, first + k, lengths[k],
                                     {kind.is_inverse, kind.is_real && k == count - 1}));
  }
  return context.SetOutput(0, CastTo(x, context.node().outputs[0].dtype));
}

}  // namespace

absl::StatusOr<Tensor> FourierAlong(const KernelContext& context, const Tensor& x, int axis,
                                    int64_t length, FourierKind kind) {
  using Number = std::complex<double>;
  RETURN_IF_ERROR(CheckLength(length));
  const int64_t half = length == 0 ? 0 : length / 2 + 1;
  const int64_t read = kind.is_real && kind.is_inverse ? half : length;
  if (x.dim(axis) != 0 && x.dim(axis) < read) {
    return InvalidArgument("dimension ", axis, " must have length of at least ", read,
                           " but got: ", x.dim(axis));
  }
  Shape shape = x.shape();
  const int64_t written = shape[axis] = kind.is_real && !kind.is_inverse ? half : length;
  ASSIGN_OR_RETURN(Tensor out, Zeros(DType::kComplex128, shape));
  if (x.size() == 0 || out.size() == 0) return out;
  Eigen::FFT<double> fft;
  std::vector<Number> line(length);
  std::vector<Number> result(length);
  const int64_t stride = Product(shape, axis + 1);
  for (int64_t i = 0; i < out.size() / written; ++i) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    const Number* const from = &x.values<Number>()[i / stride * x.dim(axis) * stride + i % stride];
    Number* const to = &out.mutable_values<Number>()[i / stride * written * stride + i % stride];
    for (int64_t k = 0; k < read; ++k) line[k] = from[k * stride];
    for (int64_t k = read; k < length; ++k) line[k] = std::conj(line[length - k]);
    if (length == 1) {
      result = line;  // Eigen cannot transform a line of this length.
    } else if (kind.is_inverse) {
      fft.inv(result.data(), line.data(), length);
    } else {
      fft.fwd(result.data(), line.data(), length);
    }
    for (int64_t k = 0; k < written; ++k) to[k * stride] = result[k];
  }
  return out;
}

void RegisterFourierOps(Registry& registry) {
  for (const int count : {1, 2, 3}) {
    const auto add = [&](const char* name, absl::string_view rest, FourierKind kind) {
      registry.Add(
          PureOp(absl::StrCat(name, count == 1 ? "" : absl::StrCat(count, "D"), rest,
                              kind.is_real ? "; Treal=float, " : "; ", "Tcomplex=complex64")),
          [=](const KernelSetup&) {
            return MakeKernel(
                [=](KernelContext& context) { return TransformLastAxes(context, count, kind); });
          });
    };
    add("FFT", "(input: Tcomplex) -> (output: Tcomplex)", {});
    add("IFFT", "(input: Tcomplex) -> (output: Tcomplex)", {.is_inverse = true});
    add("RFFT", "(input: Treal, fft_length: int32) -> (output: Tcomplex)", {.is_real = true});
    add("IRFFT", "(input: Tcomplex, fft_length: int32) -> (output: Treal)",
        {.is_inverse = true, .is_real = true});
  }
}

}  // namespace graphtap
