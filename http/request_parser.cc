#include "http/request_parser.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>

#include "base/units.h"
#include "http/request_id.h"

namespace graphtap {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

// Beast checks the syntax. This picks out the few headers that the server uses, and keeps the rest
// as text.
class RequestParser::Syntax final : public http::basic_parser<true> {
 public:
  explicit Syntax(RequestParser* parser) : request_(parser->request_), refusal_(parser->refusal_) {
    header_limit(kMaxHeaderBytes);
    body_limit(parser->max_body_bytes_);
  }

 private:
  void on_request_impl(http::verb /*verb*/, Text method, Text target, int /*version*/,
                       error_code& /*error*/) override {
    request_.method.assign(method.data(), method.size());
    request_.target.assign(target.data(), target.size());
    constexpr size_t kUsualHeaderBytes = 256;
    request_.header_lines.reserve(kUsualHeaderBytes);
  }

  void on_field_impl(http::field field, Text name, Text text, error_code& error) override {
    if (has_head_) return;  // A trailer comes too late to be checked.
    const absl::string_view value(text.data(), text.size());
    if (field != http::field::authorization)
      absl::StrAppend(&request_.header_lines, absl::string_view(name.data(), name.size()), ":",
                      value, "\n");
    const auto is = [&](absl::string_view word) { return absl::EqualsIgnoreCase(value, word); };
    switch (field) {
      case http::field::host:
        return KeepSingle("Host", value, request_.host, error);
      case http::field::origin:
        return KeepSingle("Origin", value, request_.origin, error);
      case http::field::authorization:
        return KeepSingle("Authorization", value, request_.authorization, error);
      case http::field::expect:
        request_.expects_continue = is("100-continue");
        return;
      case http::field::content_encoding:
        request_.is_compressed = is("gzip") || is("x-gzip") || is("deflate");
        if (request_.is_compressed || is("identity") || is("")) return;
        return Refuse(415, "The Content-Encoding must be gzip or deflate.", error);
      case http::field::transfer_encoding:
        if (!is("chunked")) Refuse(501, "The only Transfer-Encoding is chunked.", error);
        return;
      default:
        if (boost::beast::iequals(name, "x-request-id")) KeepId(value, error);
        if (boost::beast::iequals(name, "last-event-id"))
          request_.last_event_id = std::string(value);
        if (boost::beast::iequals(name, "inference-header-content-length"))
          KeepSingle("Inference-Header-Content-Length", value, request_.json_length, error);
    }
  }

  void KeepSingle(absl::string_view name, absl::string_view value, std::string& kept,
                  error_code& error) {
    if (!kept.empty()) return Refuse(400, absl::StrCat("There are two ", name, " headers."), error);
    kept.assign(value.data(), value.size());
  }

  void KeepId(absl::string_view id, error_code& error) {
    if (const absl::Status status = CheckRequestId(id); !status.ok())
      return Refuse(400, status.message(), error);
    if (request_.id.empty()) request_.id.assign(id.data(), id.size());
    request_.is_id_given = !request_.id.empty();
  }

  void Refuse(int status, absl::string_view message, error_code& error) {
    refusal_ = ErrorReply(status, message);
    error = http::error::bad_value;
  }

  size_t on_body_impl(Text bytes, error_code& /*error*/) override {
    request_.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
  size_t on_chunk_body_impl(uint64_t /*remaining*/, Text bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_header_impl(error_code& /*error*/) override { has_head_ = true; }

  // Newer releases of Beast report trailers here, and older ones have no such function to override.
  // NOLINTNEXTLINE(readability-identifier-naming)
  void on_trailer_field_impl(http::field, Text, Text, error_code&) {}
  void on_response_impl(int, Text, int, error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(uint64_t, Text, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  HttpRequest& request_;
  HttpReply& refusal_;
  bool has_head_ = false;
};

RequestParser::RequestParser(uint64_t max_body_bytes) : max_body_bytes_(max_body_bytes) { Reset(); }

RequestParser::~RequestParser() = default;

void RequestParser::Reset() {
  request_ = {};
  refusal_ = {};
  syntax_ = std::make_unique<Syntax>(this);
}

RequestParser::Progress RequestParser::Feed(absl::string_view& bytes) {
  // Some clients end a body with a line break that they did not count.
  if (!syntax_->got_some())
    bytes.remove_prefix(std::min(bytes.size(), bytes.find_first_not_of("\r\n")));
  error_code error;
  while (!error && !syntax_->is_done()) {
    if (bytes.empty()) return Progress::kNeedMore;
    const bool had_head = syntax_->is_header_done();
    bytes.remove_prefix(syntax_->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error));
    if (!error && !had_head && syntax_->is_header_done()) {
      request_.keeps_alive = syntax_->keep_alive();
      return Progress::kHead;
    }
  }
  if (!error) return Progress::kWhole;
  if (error == http::error::need_more && bytes.size() <= kMaxHeaderBytes)
    return Progress::kNeedMore;

  if (error == http::error::need_more || error == http::error::header_limit) {
    refusal_ = ErrorReply(431, "The headers are over the limit of " + FormatBytes(kMaxHeaderBytes));
  } else if (error == http::error::body_limit) {
    refusal_ =
        ErrorReply(413, "The body is over http.max_body_bytes, " + FormatBytes(max_body_bytes_));
  } else if (refusal_.body.empty()) {
    refusal_ = ErrorReply(400, "Malformed HTTP: " + error.message());
  }
  return Progress::kRefused;
}

}  // namespace graphtap
