// Complex numbers, and the Fourier transforms that audio models use.

#include <unsupported/Eigen/FFT>

#include "base/status.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/math/unary.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

using Complex = std::complex<double>;

constexpr int64_t kMaxFftLength = 1 << 24;
// A prime factor of the length costs time as its square.
constexpr int64_t kMaxFftFactor = 1 << 13;

absl::Status Store(KernelContext& context, const Tensor& wide) {
  return context.SetOutput(0, CastTo(wide, context.node().outputs[0].dtype));
}

KernelFactory Part(double (*part)(Complex)) {
  return [part](const KernelSetup&) {
    return MakeKernel([part](KernelContext& context) {
      ASSIGN_OR_RETURN(const Tensor x, CastTo(context.input(0), DType::kComplex128));
      ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(DType::kDouble, x.shape()));
      std::ranges::transform(x.values<Complex>(), out.mutable_values<double>().begin(), part);
      return Store(context, out);
    });
  };
}

absl::Status MakeComplex(KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor real, CastTo(context.input(0), DType::kComplex128));
  ASSIGN_OR_RETURN(const Tensor imaginary, CastTo(context.input(1), DType::kComplex128));
  const std::optional<Shape> shape = BroadcastShape(real.shape(), imaginary.shape());
  if (!shape) return IncompatibleShapes(real.shape(), imaginary.shape());
  ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(DType::kComplex128, *shape));
  const auto join = [](Complex a, Complex b) { return Complex(a.real(), b.real()); };
  RunBinaryLoop(&ApplyBinary<decltype(join), Complex>, real, imaginary, out);
  return Store(context, out);
}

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

// Transforms along the last axis. The spectrum of a real signal is given or kept only up to its
// middle.
template <bool kIsInverse, bool kIsReal>
absl::Status Transform(KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor x, CastTo(context.input(0), DType::kComplex128));
  if (x.rank() == 0) return InvalidArgument("Input must have rank of at least 1");
  ASSIGN_OR_RETURN(const int64_t length,
                   kIsReal ? ReadIndex(context.input(1), "fft_length") : x.dim(-1));
  RETURN_IF_ERROR(CheckLength(length));
  const int64_t half = length == 0 ? 0 : length / 2 + 1;
  const int64_t read = kIsReal && kIsInverse ? half : length;
  if (x.dim(-1) != 0 && x.dim(-1) < read) {
    return InvalidArgument("the last dimension must have length of at least ", read,
                           " but got: ", x.dim(-1));
  }
  Shape shape = x.shape();
  shape.back() = kIsReal && !kIsInverse ? half : length;
  ASSIGN_OR_RETURN(Tensor out, Zeros(DType::kComplex128, shape));
  Eigen::FFT<double> fft;
  std::vector<Complex> line(length);
  std::vector<Complex> result(length);
  for (int64_t row = 0; length > 0 && row * x.dim(-1) < x.size(); ++row) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    std::copy_n(&x.values<Complex>()[row * x.dim(-1)], read, line.begin());
    for (int64_t k = read; k < length; ++k) line[k] = std::conj(line[length - k]);
    if (length == 1) {
      result = line;  // Eigen cannot transform a line of this length.
    } else if (kIsInverse) {
      fft.inv(result.data(), line.data(), length);
    } else {
      fft.fwd(result.data(), line.data(), length);
    }
    std::copy_n(result.begin(), shape.back(), &out.mutable_values<Complex>()[row * shape.back()]);
  }
  return Store(context, out);
}

}  // namespace

void RegisterComplexOps(Registry& registry) {
  const auto part = [](const char* name) {
    return PureOp(absl::StrCat(name, "(input: T) -> (output: Tout); T=complex64, Tout=float"));
  };
  registry.Add(part("Real"), Part([](Complex z) { return z.real(); }));
  registry.Add(part("Imag"), Part([](Complex z) { return z.imag(); }));
  registry.Add(part("Angle"), Part([](Complex z) { return std::arg(z); }));
  registry.Add(PureOp("ComplexAbs(x: T) -> (y: Tout); T=complex64, Tout=float"),
               Part([](Complex z) { return std::abs(z); }));
  registry.Add(PureOp("Conj(input: T) -> (output: T); T=complex64"),
               Unary(kComplexTypes, [](auto z) { return std::conj(z); }));
  registry.Add(PureOp("Complex(real: T, imag: T) -> (out: Tout); T=float, Tout=complex64"),
               Stateless(MakeComplex));
  registry.Add(PureOp("FFT(input: Tcomplex) -> (output: Tcomplex); Tcomplex=complex64"),
               Stateless(Transform<false, false>));
  registry.Add(PureOp("IFFT(input: Tcomplex) -> (output: Tcomplex); Tcomplex=complex64"),
               Stateless(Transform<true, false>));
  registry.Add(PureOp("RFFT(input: Treal, fft_length: int32) -> (output: Tcomplex); Treal=float, "
                      "Tcomplex=complex64"),
               Stateless(Transform<false, true>));
  registry.Add(PureOp("IRFFT(input: Tcomplex, fft_length: int32) -> (output: Treal); Treal=float, "
                      "Tcomplex=complex64"),
               Stateless(Transform<true, true>));
}

}  // namespace graphtap
