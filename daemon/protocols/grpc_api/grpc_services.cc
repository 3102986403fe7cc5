#include "daemon/protocols/grpc_api/grpc_services.h"

namespace graphtap {

GrpcServices::GrpcServices(const Catalog* catalog, const Config& config) : access_(config.access) {
  AddTensorFlowServingMethods(catalog, config.grpc.sends_tensor_content, methods_);
  AddKServeMethods(catalog, methods_);
  AddHealthMethods(catalog, methods_);
  AddReflectionMethods(methods_);
}

void GrpcServices::SetAccess(const Config& config) {
  const MutexLock lock(mutex_);
  access_ = config.access;
}

absl::StatusOr<const GrpcMethod*> GrpcServices::Admit(const GrpcHead& head) const {
  const auto method = methods_.find(head.path);
  if (method == methods_.end())
    return absl::UnimplementedError("graphtap has no method " + head.path);
  if (method->second.is_health_check) return &method->second;

  const MutexLock lock(mutex_);
  // Only a web page sends an origin, through TLS or a proxy.
  if (!head.origin.empty() && !access_.ListsOrigin(head.origin))
    return absl::PermissionDeniedError("The origin '" + head.origin +
                                       "' is not in http.allowed_origins.");
  if (access_.AcceptsBearer(head.authorization)) return &method->second;
  return absl::UnauthenticatedError(
      head.authorization.empty() ? "This method needs the metadata 'authorization: Bearer TOKEN'."
                                 : "The token is wrong.");
}

}  // namespace graphtap
