#include "daemon/protocols/http_api/rest.h"

#include "daemon/messages/rest/bodies.h"
#include "daemon/protocols/http_api/http_exchange.h"
#include "daemon/protocols/http_api/model_info.h"

namespace graphtap {
namespace {

class RestExchange final : public HttpExchange {
 public:
  RestExchange(Method method, HttpRequest& request, uint64_t max_body_bytes,
               std::shared_ptr<Responder> responder)
      : HttpExchange(request, max_body_bytes, std::move(responder)),
        method_(method),
        api_{"rest", MethodName(method)} {}

  const Api& api() const override { return api_; }

  absl::StatusOr<Call> Parse(const JobConfig& job) override {
    RETURN_IF_ERROR(Decompress());
    // The parser works in place, so it gets a copy if the body may yet be recorded.
    std::string text = job.serving->keeps_payloads() ? body() : std::exchange(body(), {});
    ASSIGN_OR_RETURN(RequestBody parsed, RequestBody::Parse(method_, std::move(text)));
    form_ = parsed.form();
    return Call{parsed_.emplace(std::move(parsed)).signature()};
  }

  absl::StatusOr<Ports> FindOptionalInputs(const Ports& optional,
                                           const Ports& required) const override {
    return parsed_->FindGiven(optional, required);
  }

  absl::StatusOr<std::vector<Tensor>> DecodeInputs(const Ports& ports) const override {
    return parsed_->ReadInputs(ports);
  }

  absl::Status EncodeOutputs(const Answer& answer) override {
    ASSIGN_OR_RETURN(reply().body, EncodeReply(form_, answer));
    return absl::OkStatus();
  }

  void ReleaseMessage() override {
    parsed_.reset();
    HttpExchange::ReleaseMessage();
  }

 private:
  const Method method_;
  const Api api_;
  std::optional<RequestBody> parsed_;
  Form form_ = Form::kRows;
};

}  // namespace

void HandleRest(const Catalog& catalog, HttpRequest& request, uint64_t max_body_bytes,
                std::shared_ptr<Responder> responder) {
  const absl::StatusOr<Route> route = ParseRoute(request.method, PathOf(request.target));
  if (!route.ok()) return responder->Respond(ErrorReply(route.status()));
  if (route->method == Method::kStatus || route->method == Method::kMetadata) {
    absl::StatusOr<std::string> body = route->method == Method::kStatus
                                           ? DescribeStatus(*route, catalog)
                                           : DescribeMetadata(*route, catalog);
    return responder->Respond(body.ok() ? HttpReply{.body = *std::move(body)}
                                        : ErrorReply(body.status()));
  }
  auto model_request = std::make_unique<Request>();
  model_request->id = request.id;
  model_request->header_lines = std::move(request.header_lines);
  model_request->exchange =
      std::make_unique<RestExchange>(route->method, request, max_body_bytes, std::move(responder));
  catalog.Submit(std::move(model_request), route->model, {route->version, route->label});
}

}  // namespace graphtap
