#include "runtime/cpu/instruction_sets.h"

#include <hwy/targets.h>

#include <oneapi/dnnl/dnnl.hpp>

namespace graphtap {
namespace {

// Each later set of instructions has the bits of those that it includes.
bool OneDnnHas(dnnl::cpu_isa instructions) {
  const auto needed = static_cast<unsigned>(instructions);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

}  // namespace

bool HasExactInt8Products() { return OneDnnHas(dnnl::cpu_isa::avx512_core_vnni); }

bool HasBfloat16Products() { return OneDnnHas(dnnl::cpu_isa::avx512_core_bf16); }

void FollowOneDnnInstructionLimit() {
  if (OneDnnHas(dnnl::cpu_isa::avx512_core)) return;
  hwy::DisableTargets(HWY_AVX3);
  hwy::GetChosenTarget().Update(hwy::SupportedTargets());
}

}  // namespace graphtap
