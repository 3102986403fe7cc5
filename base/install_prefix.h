#pragma once

#include <filesystem>

namespace graphtap {

// Returns the file of the running program, with symbolic links resolved.
std::filesystem::path RunningProgram();

// Returns the directory above the running program's. The parts of graphtap have the same places
// under it in a build directory as in an installation.
inline std::filesystem::path InstallPrefix() {
  return RunningProgram().parent_path().parent_path();
}

inline std::filesystem::path CudaPluginPath() {
  return InstallPrefix() / "lib/graphtap/libgraphtap_cuda.so";
}

}  // namespace graphtap
