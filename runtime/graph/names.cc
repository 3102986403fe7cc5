#include "runtime/graph/names.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "base/status.h"
#include "base/text.h"

namespace graphtap {
namespace {

constexpr size_t kMaxNameBytes = 4096;

// A leading underscore is for nodes that TensorFlow adds itself.
bool SuitsTensorFlow(absl::string_view name) {
  return !absl::StrContains("/->", name[0]) && std::ranges::all_of(name, [](char letter) {
    return absl::ascii_isalnum(letter) || absl::StrContains("._/->", letter);
  });
}

bool IsRefusedByLooseRule(char byte) {
  return absl::ascii_iscntrl(byte) || absl::StrContains("\"\\^", byte);
}

bool SuitsLooseRule(absl::string_view name) {
  return std::ranges::none_of(name, IsRefusedByLooseRule) && ToValidUtf8(name) == name;
}

}  // namespace

std::string TensorName(absl::string_view node, int output) {
  return output == 0 ? std::string(node) : absl::StrCat(node, ":", output);
}

std::pair<absl::string_view, int> SplitTensorName(absl::string_view name) {
  const size_t colon = name.rfind(':');
  const absl::string_view digits = absl::ClippedSubstr(name, colon + 1);
  int output = 0;
  if (colon == absl::string_view::npos || !std::ranges::all_of(digits, absl::ascii_isdigit) ||
      !absl::SimpleAtoi(digits, &output)) {
    return {name, 0};
  }
  return {name.substr(0, colon), output};
}

absl::Status CheckNodeName(absl::string_view name, bool is_loose) {
  if (name.size() <= kMaxNameBytes && (is_loose ? SuitsLooseRule(name) : SuitsTensorFlow(name)))
    return absl::OkStatus();
  return InvalidArgument("'", name.substr(0, 100), "' is not a valid node name: use up to ",
                         kMaxNameBytes, " letters, digits and . _ / - >");
}

std::string ToLooseName(absl::string_view name) {
  // Each byte of broken UTF-8 can become three.
  std::string loose = ToValidUtf8(name.substr(0, kMaxNameBytes / 4));
  std::ranges::replace_if(loose, IsRefusedByLooseRule, '_');
  return loose;
}

}  // namespace graphtap
