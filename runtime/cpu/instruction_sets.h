// Says which of the CPU's optional instructions the kernels may use. `ONEDNN_MAX_CPU_ISA` can rule
// some out, so these ask oneDNN and not the CPU.
#pragma once

namespace graphtap {

// Returns whether oneDNN multiplies bytes with no intermediate sum that can saturate, as it does
// with VNNI.
bool HasExactInt8Products();

bool HasBfloat16Products();

// Keeps graphtap's own vector code from AVX-512 if oneDNN is kept from it. Call this before any
// kernel runs, as each instruction set packs weights in its own way.
void FollowOneDnnInstructionLimit();

}  // namespace graphtap
