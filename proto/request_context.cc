#include "proto/request_context.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "graphtap/proto/event.pb.h"

namespace graphtap {
namespace {

// Later versions of the standard may add fields, which are not kept.
constexpr absl::string_view kTraceparentForm =
    "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";

}  // namespace

absl::string_view TraceIdOf(absl::string_view traceparent) {
  const auto fits = [](char given, char form) {
    return form == '-' ? given == '-' : absl::ascii_isxdigit(given);
  };
  if (!std::ranges::equal(traceparent.substr(0, kTraceparentForm.size()), kTraceparentForm, fits))
    return "";
  const absl::string_view id = traceparent.substr(3, 32);
  return id.find_first_not_of('0') == absl::string_view::npos ? "" : id;
}

std::string EncodeRequestContext(absl::string_view lines, std::span<const std::string> wanted) {
  proto::RequestContext context;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const absl::string_view name = line.substr(0, line.find(':'));
    const absl::string_view value = absl::ClippedSubstr(line, name.size() + 1);
    if (absl::EqualsIgnoreCase(name, "traceparent") && context.traceparent().empty() &&
        !TraceIdOf(value).empty()) {
      context.set_traceparent(absl::AsciiStrToLower(value.substr(0, kTraceparentForm.size())));
    }
    const auto match = std::ranges::find_if(
        wanted, [&](const std::string& each) { return absl::EqualsIgnoreCase(name, each); });
    // Of a header that is repeated, the first counts, so a caller cannot make the record long.
    if (match == wanted.end() ||
        std::ranges::any_of(context.headers(), [&](auto& kept) { return kept.name() == *match; })) {
      continue;
    }
    proto::RequestContext::Header& header = *context.add_headers();
    header.set_name(*match);
    header.set_value(std::string(value.substr(0, kMaxRecordedHeaderBytes)));
  }
  return context.SerializeAsString();
}

}  // namespace graphtap
