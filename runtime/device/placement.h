#pragma once

#include "runtime/device/device_session.h"
#include "runtime/plan/body.h"

namespace graphtap::gpu {

struct PlacementOptions {
  // Says who supplies the body's parameters and takes its results.
  enum class Caller : uint8_t {
    // Parameters and results are on the host, and the results are needed only when the step is
    // over.
    kUser,
    kOp,           // Parameters and results may be on either side.
    kOpThatReads,  // Parameters may be on either side, but results must be on the host.
  };

  Caller caller = Caller::kUser;
  bool defers_reports = true;  // This is whether Pass::kGuard is on.
  const Registry& registry;
};

// Gives each op of a swept body its Role, puts a copy op wherever a tensor may be on the wrong
// side, and uploads the constants that the device reads.
absl::Status Place(Body& body, const PlacementOptions& options, DeviceSession& device);

// The ops that Place adds. Each hands on a tensor that is on the right side already.
inline constexpr absl::string_view kCopyToDevice = "_CopyToDevice";
inline constexpr absl::string_view kCopyToHost = "_CopyToHost";
// This copy is finished only when the step is.
inline constexpr absl::string_view kCopyResult = "_CopyResult";

}  // namespace graphtap::gpu
