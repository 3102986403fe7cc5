// Complex numbers and their parts.

#include "base/status.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/math/unary.h"

namespace graphtap {
namespace {

using Complex = std::complex<double>;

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
}

}  // namespace graphtap
