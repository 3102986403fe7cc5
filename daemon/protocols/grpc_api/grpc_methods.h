// The methods of each gRPC service, and what they have in common.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <google/protobuf/message.h>

#include "daemon/protocols/catalog.h"
#include "daemon/protocols/grpc_api/grpc_handler.h"

namespace graphtap {

using GrpcMethods = absl::flat_hash_map<std::string, GrpcMethod>;  // By path.

// `catalog` must outlive the methods.
void AddTensorFlowServingMethods(const Catalog* catalog, bool sends_tensor_content,
                                 GrpcMethods& methods);
void AddKServeMethods(const Catalog* catalog, GrpcMethods& methods);
void AddHealthMethods(const Catalog* catalog, GrpcMethods& methods);
void AddReflectionMethods(GrpcMethods& methods);

// The services that reflection lists.
inline constexpr std::array kGrpcServices = {
    "grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection",
    "inference.GRPCInferenceService", "tensorflow.serving.ModelService",
    "tensorflow.serving.PredictionService"};

absl::Status ParseQuestion(const std::string& bytes, google::protobuf::Message& message);

// Makes a handler that answers at once. `answer` takes an `In`, fills in an `Out`, and returns a
// Status.
template <typename In, typename Out>
std::function<void(GrpcRequest)> Answering(auto answer) {
  return [answer](const GrpcRequest& request) {
    In question;
    Out reply;
    absl::Status status = ParseQuestion(request.message, question);
    if (status.ok()) status = answer(question, reply);
    request.responder->Respond(status, reply.SerializeAsString(), "");
  };
}

// Makes a handler that only refuses.
std::function<void(GrpcRequest)> Refusing(absl::Status error);

// The part of an exchange that is the same for every method over gRPC.
class GrpcExchange : public Exchange {
 public:
  // The message is on the heap, so that what points into it stays valid as the exchange is made.
  GrpcExchange(std::shared_ptr<const std::string> message, std::shared_ptr<GrpcResponder> responder)
      : message_(std::move(message)), responder_(std::move(responder)) {}

  void Finish(const absl::Status& status, const std::string& id) override {
    responder_->Respond(status, std::move(reply_), id);
  }
  absl::string_view message() const final {
    return message_ != nullptr ? *message_ : absl::string_view();
  }
  void ReleaseMessage() override { message_.reset(); }
  int HttpStatus(const absl::Status& status) const final;

 protected:
  // What Finish() sends if all goes well.
  std::string& reply() { return reply_; }

 private:
  std::shared_ptr<const std::string> message_;
  const std::shared_ptr<GrpcResponder> responder_;
  std::string reply_;
};

// Makes a request with the call's id, deadline and cancellation. The exchange must keep the call's
// responder alive.
std::unique_ptr<Request> MakeRequest(const GrpcRequest& call, std::unique_ptr<Exchange> exchange);

}  // namespace graphtap
