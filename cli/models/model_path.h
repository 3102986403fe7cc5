// What a MODEL argument names.
#pragma once

#include <string>

namespace graphtap {

inline constexpr const char* kModelHelp =
    "A SavedModel, a GraphDef, an .onnx file, or a directory of versions";

// `path` itself, unless it is a directory of versions. Then it is the highest that has the
// `fingerprint`, or else the highest, and a line on standard error says which.
std::string ChooseVersionAloud(const std::string& path, const std::string& fingerprint = "");

}  // namespace graphtap
