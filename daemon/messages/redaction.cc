#include "daemon/messages/redaction.h"

#include <absl/strings/str_cat.h>
#include <re2/re2.h>

namespace graphtap {

std::string Named(absl::string_view name) {
  constexpr size_t kMaxShownBytes = 200;
  return absl::StrCat("named \"", name.substr(0, kMaxShownBytes),
                      name.size() > kMaxShownBytes ? "...\"" : "\"");
}

std::string WithoutQuotedValues(absl::string_view message) {
  // No message has a double quote after the value, so the last one closes it.
  static const LazyRE2 kString = {R"((?s)the string ".*")", RE2::Latin1};
  static const LazyRE2 kNumber = {"the number [^ ;]+", RE2::Latin1};
  static const LazyRE2 kBoolean = {R"(\b(true|false)\b)", RE2::Latin1};
  static const LazyRE2 kSignature = {R"((?s)signature name: ".*")", RE2::Latin1};
  static const LazyRE2 kFeature = {"(?s)feature '.*': ", RE2::Latin1};
  static const LazyRE2 kName = {R"((?s)named ".*")", RE2::Latin1};
  std::string text(message);
  RE2::Replace(&text, *kString, "a string");
  RE2::GlobalReplace(&text, *kNumber, "a number");
  RE2::GlobalReplace(&text, *kBoolean, "a boolean");
  RE2::Replace(&text, *kSignature, "signature name");
  RE2::Replace(&text, *kFeature, "a feature: ");
  RE2::Replace(&text, *kName, "of that name");
  return text;
}

}  // namespace graphtap
