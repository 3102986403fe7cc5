#pragma once

#include <string>

#include <absl/strings/string_view.h>

#include "graphtap/base/number.h"

namespace graphtap {

// Adds a sample to `family`, which is the gauge graphtap_NAME in Prometheus's text format.
// prometheus-cpp writes 16 digits, and a double needs 17.
void AppendScalarSample(absl::string_view name, absl::string_view help, absl::string_view run,
                        absl::string_view tag, Number value, std::string& family);

}  // namespace graphtap
