#pragma once

#include <filesystem>

namespace graphtap {

// Returns the directory above the running program's, with symbolic links resolved. The parts of
// graphtap have the same places under it in a build directory as in an installation.
std::filesystem::path InstallPrefix();

inline std::filesystem::path CudaPluginPath() {
  return InstallPrefix() / "lib/graphtap/libgraphtap_cuda.so";
}

}  // namespace graphtap
