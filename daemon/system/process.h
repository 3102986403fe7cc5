// Settings of the whole process.
#pragma once

#include <cstddef>

namespace graphtap {

// Sets up the allocator and the umask for a daemon. Call it before loading anything.
void PrepareProcess();

// Raises the limit on open files as far as it goes, and returns how many descriptors are left for
// connections once `jobs` jobs have theirs.
size_t RaiseDescriptorLimit(size_t jobs);

}  // namespace graphtap
