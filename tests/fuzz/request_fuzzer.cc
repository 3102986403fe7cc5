// Reads any bytes as what a client sent, and as a request's body, which gets them past HTTP.

#include <cstdlib>

#include "daemon/messages/rest/bodies.h"
#include "http/access.h"
#include "http/inflate.h"
#include "http/request_parser.h"

namespace graphtap {
namespace {

using Progress = RequestParser::Progress;

constexpr uint64_t kMaxBodyBytes = 1 << 16;

void Require(bool condition) {
  if (!condition) std::abort();
}

// What was read must be written so that it reads back the same.
void CheckRoundTrip(const Ports& ports, const std::vector<Tensor>& inputs) {
  const std::string reply = EncodeReply(Form::kColumns, {inputs, ports, inputs}).value();
  const std::string request = R"({"inputs")" + reply.substr(reply.find(':'));
  const absl::StatusOr<RequestBody> body = RequestBody::Parse(Method::kPredict, request);
  if (!body.ok()) return Require(inputs[0].rank() + inputs.back().rank() > kMaxJsonDepth / 2);
  const std::vector<Tensor> again = body->ReadInputs(ports).value();
  Require(EncodeReply(Form::kColumns, {again, ports, again}).value() == reply);
}

void ReadBody(Method method, const std::string& text) {
  static const std::vector<Ports> kSignatures = {
      {{"x", "", DType::kFloat}},
      {{"x", "", DType::kDouble}},
      {{"x", "", DType::kInt8}},
      {{"x", "", DType::kHalf}},
      {{"x", "", DType::kComplex64}},
      {{"inputs", "", DType::kString}},
      {{"a", "", DType::kUint64}, {"b", "", DType::kBool}, {"c_bytes", "", DType::kString}}};
  const absl::StatusOr<RequestBody> body = RequestBody::Parse(method, text);
  if (!body.ok()) return Require(ErrorReply(body.status()).status == 400);
  for (const Ports& ports : kSignatures) {
    const absl::StatusOr<std::vector<Tensor>> inputs = body->ReadInputs(ports);
    if (!inputs.ok()) continue;
    EncodeReply(body->form(), {*inputs, ports, *inputs}).IgnoreError();
    CheckRoundTrip(ports, *inputs);
  }
}

void Answer(const HttpRequest& request) {
  std::string headers;
  AccessRules{"token", {"host"}, {"http://origin"}}.Check(request, true, headers);
  std::string head;
  FormatReplyHead({}, request, headers, head);
  Require(head.find("\r\n\r\n") == head.size() - 4);  // Nothing that was sent can end it early.
  const absl::StatusOr<Route> route = ParseRoute(request.method, request.target);
  const absl::StatusOr<std::string> body =
      request.is_compressed ? Inflate(request.body, kMaxBodyBytes) : request.body;
  if (!route.ok() || !body.ok()) return;
  Require(body->size() <= kMaxBodyBytes);
  ReadBody(route->method, *body);
}

void ReadConnection(absl::string_view bytes, size_t piece) {
  RequestParser parser(kMaxBodyBytes);
  std::string unread;
  for (size_t at = 0; at < bytes.size(); at += piece) {
    unread += std::string(bytes.substr(at, piece));
    absl::string_view rest = unread;
    for (Progress progress; (progress = parser.Feed(rest)) != Progress::kNeedMore;) {
      if (progress == Progress::kRefused) return Require(parser.refusal().status >= 400);
      if (progress == Progress::kHead) continue;
      Answer(parser.request());
      parser.Reset();
    }
    Require(rest.size() <= kMaxHeaderBytes);
    unread = std::string(rest);
  }
}

}  // namespace
}  // namespace graphtap

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  graphtap::ReadConnection(bytes, size + 1);
  graphtap::ReadConnection(bytes, size % 13 + 1);
  graphtap::ReadBody(graphtap::Method::kPredict, bytes);
  graphtap::ReadBody(graphtap::Method::kClassify, bytes);
  graphtap::Inflate(bytes, graphtap::kMaxBodyBytes).IgnoreError();
  return 0;
}
