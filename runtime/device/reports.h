// A report is a print or a check in a step on a device. Each asks for the few bytes that it needs,
// and lets the step go on. Once those have come, the CPU's kernel runs, so the texts and records
// are the CPU's own.
#pragma once

#include "graphtap/runtime/kernel.h"

namespace graphtap::gpu {

// Makes the kernel for Assert, CheckNumerics, Print, PrintV2, StringFormat, and an If that guards
// an Assert. A StringFormat that `may_wait` gives a string that is filled in later, so only reports
// may read it.
KernelOr MakeReportKernel(const Node& node, std::shared_ptr<const Kernel> on_cpu, bool may_wait);

}  // namespace graphtap::gpu
