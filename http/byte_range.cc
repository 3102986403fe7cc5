#include "http/byte_range.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

namespace graphtap {

HttpReply KeepRequestedRange(HttpReply reply, absl::string_view header_lines) {
  reply.headers += "Accept-Ranges: bytes\r\n";
  const std::string lines = absl::AsciiStrToLower(header_lines);
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    if (!absl::ConsumePrefix(&line, "range:bytes=")) continue;
    const std::pair<absl::string_view, absl::string_view> ends =
        absl::StrSplit(line, absl::MaxSplits('-', 1));
    const size_t size = reply.body.size();
    size_t first = 0;
    size_t last = SIZE_MAX;
    if ((!ends.first.empty() && !absl::SimpleAtoi(ends.first, &first)) ||
        (!ends.second.empty() && !absl::SimpleAtoi(ends.second, &last)) || last < first)
      break;
    if (ends.first.empty()) first = size - std::min(std::exchange(last, SIZE_MAX), size);
    if (first >= size) {
      reply = ErrorReply(416, "The range is past the end.");
      absl::StrAppend(&reply.headers, "Content-Range: bytes */", size, "\r\n");
      break;
    }
    last = std::min(last, size - 1);
    reply.status = 206;
    reply.body = reply.body.substr(first, last - first + 1);
    absl::StrAppend(&reply.headers, "Content-Range: bytes ", first, "-", last, "/", size, "\r\n");
    break;
  }
  return reply;
}

}  // namespace graphtap
