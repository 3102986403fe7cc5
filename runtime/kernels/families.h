// One function for each file of ops. They are called by name because a static library would drop
// unused registrar objects.
#pragma once

#include "graphtap/runtime/registry.h"

namespace graphtap {

void RegisterArithmeticOps(Registry& registry);
void RegisterArrayOps(Registry& registry);
void RegisterCastOp(Registry& registry);
void RegisterComparisonOps(Registry& registry);
void RegisterLoggingOps(Registry& registry);
void RegisterMatMulOp(Registry& registry);
void RegisterReductionOps(Registry& registry);
void RegisterUnaryOps(Registry& registry);
void RegisterVariableOps(Registry& registry);

}  // namespace graphtap
