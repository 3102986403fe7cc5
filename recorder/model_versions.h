#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace graphtap {

// Returns the path of each numbered directory in `path`. Returns nothing if `path` is a model
// itself, or cannot be listed, in which case loading it says why.
std::optional<std::map<int64_t, std::string>> ListVersions(const std::string& path);

}  // namespace graphtap
