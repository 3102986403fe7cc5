// KServe's GRPCInferenceService.

#include "daemon/messages/kserve/infer_grpc.h"
#include "daemon/protocols/grpc_api/grpc_methods.h"
#include "daemon/protocols/infer_exchange.h"

namespace graphtap {
namespace {

constexpr Api kInferOverGrpc = {.protocol = "kserve-grpc",
                                .method = "infer",
                                .queue_full = absl::StatusCode::kUnavailable,
                                .knows_no_signatures = true};

class GrpcInferExchange final : public InferExchange<GrpcExchange> {
 public:
  GrpcInferExchange(const InferAddress& address, std::optional<int64_t> version, bool is_in_stream,
                    std::shared_ptr<const std::string> message, const GrpcRequest& call)
      : InferExchange(std::string(address.model), version, call.is_id_given, std::move(message),
                      call.responder),
        is_in_stream_(is_in_stream),
        id_in_message_(is_in_stream ? address.id : "") {}

  const Api& api() const override { return kInferOverGrpc; }

  void Finish(const absl::Status& status, const std::string& id) override {
    if (status.ok() || !is_in_stream_) return GrpcExchange::Finish(Reword(status), id);
    // One request's error leaves the stream open.
    reply() = EncodeStreamError(id_in_message_, Reword(status));
    GrpcExchange::Finish(absl::OkStatus(), id);
  }

 private:
  absl::StatusOr<InferRequest> ParseRequest() override { return ParseInferMessage(message()); }

  absl::Status EncodeReply(const Answer& answer, absl::string_view id,
                           std::span<const InferOutput> outputs) override {
    ASSIGN_OR_RETURN(reply(), EncodeInferMessage(answer, id, outputs, is_in_stream_));
    return absl::OkStatus();
  }

  const bool is_in_stream_;
  const std::string id_in_message_;
};

void Infer(const Catalog* catalog, bool is_in_stream, GrpcRequest call) {
  const auto message = std::make_shared<const std::string>(std::move(call.message));
  const absl::StatusOr<InferAddress> address = InferAddress::Parse(*message);
  if (!address.ok()) return call.responder->Respond(address.status(), "", call.id);
  if (!call.is_id_given && !address->id.empty()) call.id = ToRequestId(address->id);
  const absl::StatusOr<std::optional<int64_t>> version = ParseVersion(address->version);
  auto exchange = std::make_unique<GrpcInferExchange>(*address, version.value_or(std::nullopt),
                                                      is_in_stream, message, call);
  if (!version.ok()) return exchange->Finish(version.status(), call.id);
  catalog->Submit(MakeRequest(call, std::move(exchange)), std::string(address->model), {*version});
}

void AddServerMethods(const Catalog* catalog, const std::string& prefix, GrpcMethods& methods) {
  using namespace inference;  // NOLINT(google-build-using-namespace)
  methods[prefix + "ServerLive"] = {
      .handle = Answering<ServerLiveRequest, ServerLiveResponse>([=](const auto&, auto& reply) {
        reply.set_live(catalog->is_live());
        return absl::OkStatus();
      }),
      .is_health_check = true};
  methods[prefix + "ServerReady"] = {
      .handle = Answering<ServerReadyRequest, ServerReadyResponse>([=](const auto&, auto& reply) {
        reply.set_ready(catalog->is_ready());
        return absl::OkStatus();
      }),
      .is_health_check = true};
  methods[prefix + "ServerMetadata"].handle =
      Answering<ServerMetadataRequest, ServerMetadataResponse>([](const auto&, auto& reply) {
        reply = DescribeServer();
        return absl::OkStatus();
      });
  methods[prefix + "RepositoryIndex"].handle =
      Answering<RepositoryIndexRequest, RepositoryIndexResponse>(
          [=](const auto& question, auto& reply) -> absl::Status {
            ASSIGN_OR_RETURN(reply, DescribeRepository(*catalog, question.ready()));
            return absl::OkStatus();
          });
  methods[prefix + "RepositoryModelLoad"].handle = Refusing(RefuseControl());
  methods[prefix + "RepositoryModelUnload"].handle = Refusing(RefuseControl());
}

void AddModelMethods(const Catalog* catalog, const std::string& prefix, GrpcMethods& methods) {
  using namespace inference;  // NOLINT(google-build-using-namespace)
  methods[prefix + "ModelReady"].handle =
      Answering<ModelReadyRequest, ModelReadyResponse>([=](const auto& question, auto& reply) {
        const auto version = ParseVersion(question.version());
        reply.set_ready(version.ok() && catalog->IsReady(question.name(), {*version}));
        return absl::OkStatus();
      });
  methods[prefix + "ModelMetadata"].handle = Answering<ModelMetadataRequest, ModelMetadataResponse>(
      [=](const auto& question, auto& reply) -> absl::Status {
        ASSIGN_OR_RETURN(const std::optional<int64_t> version, ParseVersion(question.version()));
        ASSIGN_OR_RETURN(reply, DescribeModel(*catalog, question.name(), version));
        return absl::OkStatus();
      });
  methods[prefix + "ModelConfig"].handle = Answering<ModelConfigRequest, ModelConfigResponse>(
      [=](const auto& question, auto& reply) -> absl::Status {
        ASSIGN_OR_RETURN(const std::optional<int64_t> version, ParseVersion(question.version()));
        ASSIGN_OR_RETURN(*reply.mutable_config(),
                         DescribeConfig(*catalog, question.name(), version));
        return absl::OkStatus();
      });
  methods[prefix + "ModelInfer"] = {
      .handle = std::bind_front(Infer, catalog, /*is_in_stream=*/false), .has_tensors = true};
  methods[prefix + "ModelStreamInfer"] = {
      .handle = std::bind_front(Infer, catalog, /*is_in_stream=*/true),
      .kind = GrpcMethod::Kind::kStream,
      .has_tensors = true};
}

}  // namespace

void AddKServeMethods(const Catalog* catalog, GrpcMethods& methods) {
  const std::string prefix = "/inference.GRPCInferenceService/";
  AddServerMethods(catalog, prefix, methods);
  AddModelMethods(catalog, prefix, methods);
}

}  // namespace graphtap
