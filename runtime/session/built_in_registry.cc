#include "runtime/cpu/instruction_sets.h"
#include "runtime/kernels/families.h"
#include "runtime/taps/tap_op.h"

namespace graphtap {

const Registry& BuiltInRegistry() {
  static const Registry kRegistry = [] {
    FollowOneDnnInstructionLimit();
    Registry registry;
    RegisterKernelFamilies(registry);
    registry.BeginFamily("Logging");
    RegisterTapOp(registry);
    registry.BeginFamily("Your own");
    return registry;
  }();
  return kRegistry;
}

}  // namespace graphtap
