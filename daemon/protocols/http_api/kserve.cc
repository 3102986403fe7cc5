#include "daemon/protocols/http_api/kserve.h"

#include "daemon/messages/kserve/infer_http.h"
#include "daemon/messages/kserve/route.h"
#include "daemon/protocols/http_api/http_exchange.h"
#include "daemon/protocols/http_api/message_json.h"
#include "daemon/protocols/infer_exchange.h"

namespace graphtap {
namespace {

constexpr Api kInferOverHttp = {.protocol = "kserve-http",
                                .method = "infer",
                                .queue_full = absl::StatusCode::kUnavailable,
                                .knows_no_signatures = true};

class HttpInferExchange final : public InferExchange<HttpExchange> {
 public:
  HttpInferExchange(const KServeRoute& route, HttpRequest& request, uint64_t max_body_bytes,
                    std::shared_ptr<Responder> responder)
      : InferExchange(route.model, route.version, request.is_id_given, request, max_body_bytes,
                      std::move(responder)),
        json_length_(request.json_length) {}

  const Api& api() const override { return kInferOverHttp; }

  void Finish(const absl::Status& status, const std::string& id) override {
    HttpExchange::Finish(Reword(status), id);
  }

 private:
  absl::StatusOr<InferRequest> ParseRequest() override {
    RETURN_IF_ERROR(Decompress());
    return ParseInferBody(body(), json_length_);
  }

  absl::Status EncodeReply(const Answer& answer, absl::string_view id,
                           std::span<const InferOutput> outputs) override {
    ASSIGN_OR_RETURN(InferBody encoded, EncodeInferBody(answer, id, outputs));
    reply().body = std::move(encoded.body);
    if (!encoded.json_length) return absl::OkStatus();
    reply().content_type = "application/octet-stream";
    reply().headers =
        absl::StrCat("Inference-Header-Content-Length: ", *encoded.json_length, "\r\n");
    return absl::OkStatus();
  }

  const std::string json_length_;
};

// Clients read only the status, and Triton's no is 400.
HttpReply YesOrNo(bool is_so, absl::string_view key) {
  return {is_so ? 200 : 400, absl::StrCat(R"({")", key, R"(":)", is_so ? "true" : "false", "}")};
}

template <typename Message>
HttpReply MessageReply(const absl::StatusOr<Message>& message) {
  if (!message.ok()) return ErrorReply(message.status());
  HttpReply reply;
  Json json(&reply.body);
  WriteMessage(*message, json);
  return reply;
}

absl::StatusOr<HttpReply> IndexReply(const Catalog& catalog, const HttpRequest& request) {
  constexpr size_t kMaxIndexBodyBytes = 4096;
  ASSIGN_OR_RETURN(const JsonDocument body,
                   JsonDocument::Parse(
                       request.body.empty() ? "{}" : request.body.substr(0, kMaxIndexBodyBytes)));
  const std::optional<JsonValue> ready = body.root().Find("ready");
  ASSIGN_OR_RETURN(const inference::RepositoryIndexResponse index,
                   DescribeRepository(catalog, ready && ready->is(JsonValue::Type::kTrue)));
  HttpReply reply;
  Json json(&reply.body);
  json.Array(index.models(), [&](const auto& model) {
    json.Object([&] {
      json.Key("name").String(model.name());
      if (model.version().empty()) return;
      json.Key("version").String(model.version());
      json.Key("state").String(model.state());
      if (!model.reason().empty()) json.Key("reason").String(model.reason());
    });
  });
  return reply;
}

absl::StatusOr<HttpReply> AnswerAtOnce(const Catalog& catalog, const KServeRoute& route,
                                       const HttpRequest& request) {
  using enum KServeRoute::Kind;
  switch (route.kind) {
    case kLive:
      return YesOrNo(catalog.is_live(), "live");
    case kReady:
      return YesOrNo(catalog.is_ready(), "ready");
    case kModelReady:
      return YesOrNo(catalog.IsReady(route.model, {route.version}), "ready");
    case kServerMetadata:
      return MessageReply(absl::StatusOr<inference::ServerMetadataResponse>(DescribeServer()));
    case kModelMetadata:
      return MessageReply(DescribeModel(catalog, route.model, route.version));
    case kModelConfig:
      return MessageReply(DescribeConfig(catalog, route.model, route.version));
    case kIndex:
      return IndexReply(catalog, request);
    default:
      return RefuseControl();
  }
}

}  // namespace

void HandleKServe(const Catalog& catalog, HttpRequest& request, uint64_t max_body_bytes,
                  std::shared_ptr<Responder> responder) {
  const absl::StatusOr<KServeRoute> route = KServeRoute::Parse(PathOf(request.target));
  if (!route.ok()) return responder->Respond(ErrorReply(route.status()));
  const absl::string_view allowed = route->is_for_post() ? "POST" : "GET";
  if ((request.method == "HEAD" ? "GET" : request.method) != allowed) {
    HttpReply refusal = ErrorReply(405, absl::StrCat("This route takes ", allowed, "."));
    refusal.headers = absl::StrCat("Allow: ", allowed, "\r\n");
    return responder->Respond(std::move(refusal));
  }
  if (route->kind != KServeRoute::Kind::kInfer) {
    const absl::StatusOr<HttpReply> reply = AnswerAtOnce(catalog, *route, request);
    return responder->Respond(reply.ok() ? *reply : ErrorReply(reply.status()));
  }
  auto model_request = std::make_unique<Request>();
  if (!request.is_id_given && request.json_length != "0")
    model_request->id = PeekAtInferId(request.body);
  if (model_request->id.empty()) model_request->id = request.id;
  model_request->header_lines = std::move(request.header_lines);
  model_request->exchange =
      std::make_unique<HttpInferExchange>(*route, request, max_body_bytes, std::move(responder));
  catalog.Submit(std::move(model_request), route->model, {route->version});
}

}  // namespace graphtap
