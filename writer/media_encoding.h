#pragma once

#include <absl/status/statusor.h>

#include "graphtap/writer/summary.h"

namespace graphtap {

absl::StatusOr<std::string> EncodePng(const Pixels& pixels);
absl::StatusOr<std::string> EncodeWav(const Sound& sound);

}  // namespace graphtap
