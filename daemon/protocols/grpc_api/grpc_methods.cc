#include "daemon/protocols/grpc_api/grpc_methods.h"

#include "http/message.h"
#include "runtime/graph/protobuf_versions.h"

namespace graphtap {

absl::Status ParseQuestion(const std::string& bytes, google::protobuf::Message& message) {
  const ProtobufSilencer quiet;
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return InvalidArgument("The message is not a ", message.GetDescriptor()->name(), ".");
}

std::function<void(GrpcRequest)> Refusing(absl::Status error) {
  return [error = std::move(error)](const GrpcRequest& request) {
    request.responder->Respond(error, "", "");
  };
}

int GrpcExchange::HttpStatus(const absl::Status& status) const {
  return ToHttpStatus(status.code());
}

std::unique_ptr<Request> MakeRequest(const GrpcRequest& call, std::unique_ptr<Exchange> exchange) {
  auto request = std::make_unique<Request>();
  request->id = call.id;
  request->exchange = std::move(exchange);
  request->header_lines = std::string(call.header_lines);
  request->is_grpc = true;
  request->callers_timeout = call.timeout;
  request->abandoned = &call.responder->is_abandoned();
  request->defer = call.defer;
  return request;
}

}  // namespace graphtap
