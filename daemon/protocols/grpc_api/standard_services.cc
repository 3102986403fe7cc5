// gRPC's own services: health and reflection.

#include <absl/strings/match.h>
#include <google/protobuf/descriptor.pb.h>

#include "daemon/protocols/grpc_api/grpc_methods.h"
#include "grpc_health.pb.h"
#include "grpc_reflection.pb.h"

namespace graphtap {
namespace {

using google::protobuf::FileDescriptor;
using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using grpc::reflection::v1::ServerReflectionRequest;
using grpc::reflection::v1::ServerReflectionResponse;

// TensorFlow Serving knows its services by their names without the package.
HealthCheckResponse::ServingStatus FindHealth(const Catalog& catalog, const std::string& service) {
  const auto is_it = [&](absl::string_view name) {
    return name == service || absl::EndsWith(name, absl::StrCat(".", service));
  };
  if (!service.empty() && std::ranges::none_of(kGrpcServices, is_it))
    return HealthCheckResponse::SERVICE_UNKNOWN;
  return catalog.is_ready() ? HealthCheckResponse::SERVING : HealthCheckResponse::NOT_SERVING;
}

void AddWithImports(const FileDescriptor& file, std::set<const FileDescriptor*>& added,
                    ServerReflectionResponse& reply) {
  if (!added.insert(&file).second) return;
  google::protobuf::FileDescriptorProto description;
  file.CopyTo(&description);
  file.CopyJsonNameTo(&description);
  reply.mutable_file_descriptor_response()->add_file_descriptor_proto(
      description.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i)
    AddWithImports(*file.dependency(i), added, reply);
}

absl::Status Reflect(const ServerReflectionRequest& question, ServerReflectionResponse& reply) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  reply.set_valid_host(question.host());
  *reply.mutable_original_request() = question;
  const FileDescriptor* file = nullptr;
  if (question.has_file_by_filename()) file = pool.FindFileByName(question.file_by_filename());
  if (question.has_file_containing_symbol())
    file = pool.FindFileContainingSymbol(question.file_containing_symbol());

  if (file != nullptr) {
    std::set<const FileDescriptor*> added;
    AddWithImports(*file, added, reply);
  } else if (question.has_list_services()) {
    for (const char* const name : kGrpcServices)
      reply.mutable_list_services_response()->add_service()->set_name(name);
  } else if (const std::string& type = question.all_extension_numbers_of_type();
             pool.FindMessageTypeByName(type) != nullptr) {
    reply.mutable_all_extension_numbers_response()->set_base_type_name(type);  // None has any.
  } else {
    reply.mutable_error_response()->set_error_code(static_cast<int>(absl::StatusCode::kNotFound));
    reply.mutable_error_response()->set_error_message(
        "There is no such file, symbol or extension.");
  }
  return absl::OkStatus();
}

}  // namespace

void AddHealthMethods(const Catalog* catalog, GrpcMethods& methods) {
  for (const bool is_watch : {false, true}) {
    const auto check = [=](const HealthCheckRequest& question, HealthCheckResponse& reply) {
      reply.set_status(FindHealth(*catalog, question.service()));
      const bool is_error = !is_watch && reply.status() == HealthCheckResponse::SERVICE_UNKNOWN;
      return is_error ? absl::NotFoundError("There is no such service.") : absl::OkStatus();
    };
    methods[is_watch ? "/grpc.health.v1.Health/Watch" : "/grpc.health.v1.Health/Check"] = {
        Answering<HealthCheckRequest, HealthCheckResponse>(check),
        is_watch ? GrpcMethod::Kind::kWatch : GrpcMethod::Kind::kUnary, /*is_health_check=*/true};
  }
}

void AddReflectionMethods(GrpcMethods& methods) {
  for (const char* const version : {"v1", "v1alpha"}) {
    methods[absl::StrCat("/grpc.reflection.", version, ".ServerReflection/ServerReflectionInfo")] =
        {Answering<ServerReflectionRequest, ServerReflectionResponse>(Reflect),
         GrpcMethod::Kind::kStream};
  }
}

}  // namespace graphtap
