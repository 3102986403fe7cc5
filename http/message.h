#pragma once

#include <string>

#include <absl/status/status.h>
#include <absl/strings/string_view.h>

namespace graphtap {

// The parts of an HTTP request that handlers use. A header that was not sent is empty.
struct HttpRequest {
  std::string method;
  std::string target;
  std::string id;  // X-Request-Id. The server makes one up if the caller did not.
  std::string host;
  std::string origin;
  std::string authorization;
  std::string last_event_id;
  std::string json_length;   // KServe's Inference-Header-Content-Length.
  std::string header_lines;  // "NAME:VALUE\n" for each header but Authorization.
  bool is_id_given = false;
  bool is_compressed = false;
  bool expects_continue = false;
  bool keeps_alive = false;
  std::string body;
};

struct HttpReply {
  int status = 200;
  std::string body;
  absl::string_view content_type = "application/json";
  bool is_stream = false;  // More of the body follows, through Responder::Push().
  std::string headers;     // Whole lines.
  std::string request_id;  // If this is set, it replaces the request's.
};

// Returns a request's target without its query.
inline absl::string_view PathOf(absl::string_view target) {
  return target.substr(0, target.find('?'));
}

// "a%20b" gives "a b". A percent sign that starts no escape stays.
std::string DecodePercents(absl::string_view text);

// Maps an error code to an HTTP status, as TensorFlow Serving does.
int ToHttpStatus(absl::StatusCode code);

// Returns a reply with the body {"error": MESSAGE}.
HttpReply ErrorReply(int status, absl::string_view message);
HttpReply ErrorReply(const absl::Status& error);

// Replaces `out` with the status line and the headers. `more_headers` are whole lines.
void FormatReplyHead(const HttpReply& reply, const HttpRequest& request,
                     absl::string_view more_headers, std::string& out);

}  // namespace graphtap
