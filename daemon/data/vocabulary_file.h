#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace graphtap {

// The word on each line that has one, without the spaces around it.
absl::StatusOr<std::vector<std::string>> ReadVocabularyFile(const std::string& path);

}  // namespace graphtap
