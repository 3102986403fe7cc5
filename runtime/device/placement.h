#pragma once

#include "runtime/device/device_session.h"
#include "runtime/plan/body.h"

namespace graphtap::gpu {

struct PlacementOptions {
  // Who is on the other side of the body's parameters and results.
  enum class Caller : uint8_t {
    kUser,         // Both are on the host, and the results are needed once the step is over.
    kOp,           // Both are wherever they happen to be.
    kOpThatReads,  // As kOp, but the results must be on the host.
  };

  Caller caller = Caller::kUser;
  bool defers_reports = true;  // Pass::kGuard.
  const Registry& registry;
};

// Gives each op of a swept body its Role, puts a copy op wherever a tensor may be on the wrong
// side, and uploads the constants that the device reads.
absl::Status Place(Body& body, const PlacementOptions& options, DeviceSession& device);

// The ops that Place adds. Each hands on a tensor that is on the right side already.
inline constexpr absl::string_view kCopyToDevice = "_CopyToDevice";
inline constexpr absl::string_view kCopyToHost = "_CopyToHost";
inline constexpr absl::string_view kCopyResult = "_CopyResult";  // Done when the step is.

}  // namespace graphtap::gpu
