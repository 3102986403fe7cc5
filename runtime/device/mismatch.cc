#include "runtime/device/mismatch.h"

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/cast.h"

namespace graphtap::gpu {
namespace {

bool Agree(double wanted, double got, const Tolerance& tolerance) {
  if (std::isfinite(wanted))
    return std::abs(got - wanted) <= tolerance.relative * std::abs(wanted) + tolerance.absolute;
  return tolerance.ignores_overflow || got == wanted || (std::isnan(got) && std::isnan(wanted));
}

}  // namespace

absl::StatusOr<std::string> DescribeMismatch(const Tensor& on_cpu, const Tensor& on_gpu,
                                             const Tolerance& tolerance) {
  if (on_cpu.dtype() != on_gpu.dtype() || on_cpu.shape() != on_gpu.shape()) {
    return absl::StrCat("it is ", DTypeName(on_gpu.dtype()), " ", ShapeText(on_gpu.shape()),
                        " on the GPU, and ", DTypeName(on_cpu.dtype()), " ",
                        ShapeText(on_cpu.shape()), " on the CPU");
  }
  ASSIGN_OR_RETURN(const Tensor cpu_floats, CastTo(on_cpu, DType::kFloat));
  ASSIGN_OR_RETURN(const Tensor gpu_floats, CastTo(on_gpu, DType::kFloat));
  const std::span<const float> wanted = cpu_floats.values<float>();
  const std::span<const float> got = gpu_floats.values<float>();
  int64_t count = 0;
  size_t first = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!Agree(wanted[i], got[i], tolerance) && count++ == 0) first = i;
  }
  if (count == 0) return "";
  return absl::StrCat(count, " of ", wanted.size(), " element(s) differ; element ", first, " is ",
                      got[first], " on the GPU, and ", wanted[first], " on the CPU");
}

}  // namespace graphtap::gpu
