#include "http/message.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <boost/beast/http/status.hpp>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "base/text.h"

namespace graphtap {

std::string DecodePercents(absl::string_view text) {
  std::string plain;
  while (!text.empty()) {
    int byte = 0;
    const bool is_escape = text.size() >= 3 && text[0] == '%' && absl::ascii_isxdigit(text[1]) &&
                           absl::ascii_isxdigit(text[2]) &&
                           absl::SimpleHexAtoi(text.substr(1, 2), &byte);
    plain += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return plain;
}

int ToHttpStatus(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
      // clang-format off
    case kOk: return 200;
    case kInvalidArgument: case kFailedPrecondition: case kOutOfRange: return 400;
    case kUnauthenticated: return 401;
    case kPermissionDenied: return 403;
    case kNotFound: return 404;
    case kAlreadyExists: case kAborted: return 409;
    case kResourceExhausted: return 429;
    case kCancelled: return 499;
    case kUnimplemented: return 501;
    case kUnavailable: return 503;
    case kDeadlineExceeded: return 504;
    default: return 500;
      // clang-format on
  }
}

HttpReply ErrorReply(int status, absl::string_view message) {
  const std::string text = ToValidUtf8(message);
  rapidjson::StringBuffer quoted;
  rapidjson::Writer<rapidjson::StringBuffer>(quoted).String(text.data(), text.size());
  return {status, absl::StrCat(R"({"error":)", quoted.GetString(), "}")};
}

HttpReply ErrorReply(const absl::Status& error) {
  return ErrorReply(ToHttpStatus(error.code()), error.message());
}

void FormatReplyHead(const HttpReply& reply, const HttpRequest& request,
                     absl::string_view more_headers, std::string& out) {
  namespace http = boost::beast::http;
  const auto reason = http::obsolete_reason(static_cast<http::status>(reply.status));
  out.clear();
  absl::StrAppend(&out, "HTTP/1.1 ", reply.status, " ",
                  absl::string_view(reason.data(), reason.size()),
                  "\r\nContent-Type: ", reply.content_type);
  if (reply.is_stream) {
    // A stream has no length: it ends with its connection. This header stops nginx buffering it.
    absl::StrAppend(&out, "\r\nX-Accel-Buffering: no");
  } else {
    absl::StrAppend(&out, "\r\nContent-Length: ", reply.body.size());
  }
  absl::StrAppend(&out, "\r\nX-Content-Type-Options: nosniff\r\nX-Request-Id: ",
                  reply.request_id.empty() ? request.id : reply.request_id,
                  "\r\nConnection: ", request.keeps_alive ? "keep-alive\r\n" : "close\r\n",
                  more_headers, reply.headers, "\r\n");
}

}  // namespace graphtap
