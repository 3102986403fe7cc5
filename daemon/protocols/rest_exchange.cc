#include "daemon/protocols/rest_exchange.h"

#include "base/status.h"
#include "daemon/protocols/rest/bodies.h"
#include "daemon/work/in_flight_layout.h"
#include "http/gzip.h"
#include "http/request_parser.h"

namespace graphtap {
namespace {

static_assert(kMaxRequestIdBytes <= InFlightSlot::kMaxIdBytes, "a crash would cut an id short");

class RestExchange final : public Exchange {
 public:
  RestExchange(Method method, HttpRequest& request, uint64_t max_body_bytes,
               std::shared_ptr<Responder> responder)
      : method_(method),
        is_gzipped_(request.is_gzipped),
        max_body_bytes_(max_body_bytes),
        responder_(std::move(responder)),
        body_(std::move(request.body)) {}

  absl::string_view method() const override { return MethodName(method_); }

  absl::StatusOr<absl::string_view> Parse(bool keeps_message) override {
    if (is_gzipped_) {
      absl::StatusOr<std::string> plain = Gunzip(body_, max_body_bytes_);
      is_too_large_ = absl::IsOutOfRange(plain.status());
      ASSIGN_OR_RETURN(body_, std::move(plain));
    }
    // The parser works in place, so it gets a copy if the body may yet be recorded.
    std::string text = keeps_message ? body_ : std::exchange(body_, {});
    ASSIGN_OR_RETURN(RequestBody parsed, RequestBody::Parse(method_, std::move(text)));
    form_ = parsed.form();
    return parsed_.emplace(std::move(parsed)).signature();
  }

  absl::StatusOr<Ports> FindOptionalInputs(const Ports& optional,
                                           const Ports& required) const override {
    return parsed_->FindGiven(optional, required);
  }

  absl::StatusOr<std::vector<Tensor>> DecodeInputs(const Ports& ports) const override {
    return parsed_->ReadInputs(ports);
  }

  absl::Status EncodeOutputs(std::span<const Tensor> inputs, const Ports& ports,
                             std::span<const Tensor> outputs) override {
    ASSIGN_OR_RETURN(reply_body_, EncodeReply(form_, inputs, ports, outputs));
    return absl::OkStatus();
  }

  void Finish(const absl::Status& status) override {
    responder_->Respond(status.ok() ? HttpReply{.body = std::move(reply_body_)}
                                    : ErrorReply(HttpStatus(status), status.message()));
  }

  absl::string_view message() const override { return body_; }

  void ReleaseMessage() override {
    parsed_.reset();
    std::string().swap(body_);
  }

  absl::Status WithoutValues(const absl::Status& error) const override {
    return {error.code(), WithoutJsonValue(error.message())};
  }

  int HttpStatus(const absl::Status& status) const override {
    return is_too_large_ && absl::IsOutOfRange(status) ? 413 : ToHttpStatus(status.code());
  }

 private:
  const Method method_;
  const bool is_gzipped_;
  const uint64_t max_body_bytes_;
  const std::shared_ptr<Responder> responder_;
  std::string body_;
  std::optional<RequestBody> parsed_;
  Form form_ = Form::kRows;
  bool is_too_large_ = false;
  std::string reply_body_;
};

}  // namespace

std::unique_ptr<Exchange> MakeRestExchange(Method method, HttpRequest& request,
                                           uint64_t max_body_bytes,
                                           std::shared_ptr<Responder> responder) {
  return std::make_unique<RestExchange>(method, request, max_body_bytes, std::move(responder));
}

}  // namespace graphtap
