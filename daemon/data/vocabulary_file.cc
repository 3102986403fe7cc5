#include "daemon/data/vocabulary_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

absl::StatusOr<std::vector<std::string>> ReadVocabularyFile(const std::string& path) {
  constexpr uint64_t kMaxVocabularyBytes = 256 * kMiB;
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxVocabularyBytes));
  if (!IsValidUtf8(text)) return InvalidArgument(path, " is not UTF-8");
  std::vector<std::string> words;
  for (const absl::string_view line :
       absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    words.emplace_back(absl::StripAsciiWhitespace(line));
  }
  if (words.empty()) return InvalidArgument(path, " has no words");
  return words;
}

}  // namespace graphtap
