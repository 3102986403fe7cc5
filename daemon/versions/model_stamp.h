#pragma once

#include <cstdint>
#include <string>

namespace graphtap {

// A number that changes when the files of the model at `path` do, as while they are being copied.
// It reads none of them. `is_version` says that the path is a numbered directory, which holds
// nothing but the model.
uint64_t StampModel(const std::string& path, bool is_version);

// A number that changes only when their names or contents do. It reads all of them.
uint64_t DigestModel(const std::string& path, bool is_version);

}  // namespace graphtap
