// Translates the files that TensorFlow Serving's flags name.
#pragma once

#include <absl/status/status.h>

#include "daemon/config/config_draft.h"

namespace graphtap {

absl::Status TranslateModelConfigFile(const std::string& path, ConfigDraft& draft);

// With an empty path, batching has TensorFlow Serving's defaults.
absl::Status TranslateBatchingFile(const std::string& path, ConfigDraft& draft);

absl::Status TranslateMonitoringFile(const std::string& path, ConfigDraft& draft);

}  // namespace graphtap
