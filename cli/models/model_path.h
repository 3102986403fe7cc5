// What a MODEL argument names.
#pragma once

#include <string>

namespace graphtap {

inline constexpr const char* kModelHelp =
    "A SavedModel, a GraphDef, an .onnx file, or a directory of versions";

// Returns `path`, unless it is a directory of versions. Then it returns the highest version that
// has the `fingerprint`, or else the highest of all, and says which on standard error.
std::string ResolveModelPath(const std::string& path, const std::string& fingerprint = "");

}  // namespace graphtap
