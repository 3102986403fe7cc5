#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "daemon/config/config_draft.h"

namespace graphtap {

// Where to listen. An address is empty if its protocol is off.
struct ServingPorts {
  std::string http;
  std::string grpc;
};

// The command line of tensorflow_model_server.
class TensorFlowServingFlags {
 public:
  // Removes such flags from `arguments`. They all have a "_" in their name, except for --port, and
  // none of graphtapd's own does. Returns nothing, and removes nothing, unless one is a known one.
  static std::optional<TensorFlowServingFlags> Take(std::vector<char*>& arguments);

  // A paragraph for --help.
  static std::string Describe();

  // Adds the flags that TensorFlow Serving's image puts before its arguments, from the variables
  // MODEL_NAME and MODEL_BASE_PATH. Other programs use those names too, so outside graphtap's own
  // image they count only if the flags name no model. Returns whether they counted.
  bool AddImageDefaults();

  // Reads the files that the flags name, as those are now.
  absl::StatusOr<ServingPorts> Translate(ConfigDraft& draft) const;

 private:
  std::map<std::string, std::optional<std::string>> values_;  // By name. A bare flag has none.
};

}  // namespace graphtap
