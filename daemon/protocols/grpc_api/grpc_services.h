#pragma once

#include "daemon/config/config.h"
#include "daemon/protocols/grpc_api/grpc_methods.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// Sends each gRPC call to its method, if the caller may use that. Thread-safe.
class GrpcServices final : public GrpcHandler {
 public:
  // `catalog` must outlive this.
  GrpcServices(const Catalog* catalog, const Config& config);

  // Takes the settings that say who may call.
  void SetAccess(const Config& config) ABSL_LOCKS_EXCLUDED(mutex_);

  absl::StatusOr<const GrpcMethod*> Admit(const GrpcHead& head) const override
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  GrpcMethods methods_;
  mutable Mutex mutex_;
  AccessRules access_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
