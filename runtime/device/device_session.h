#pragma once

#include "runtime/device/device_context.h"

namespace graphtap::gpu {

// Holds what a session's plans share of a device. Call it under the session's mutex.
class DeviceSession {
 public:
  static absl::StatusOr<std::unique_ptr<DeviceSession>> Open();

  std::unique_ptr<DeviceContext> MakeContext(const SessionOptions& options) {
    return std::make_unique<DeviceContext>(backend_, variable_lock_, options);
  }

  // Runs work between steps, such as uploading weights. The device has finished it when this
  // returns.
  absl::Status Run(absl::FunctionRef<absl::Status(DeviceContext&)> work);

  // Does the same as Run(), while no step uses a variable.
  absl::Status RunWithVariables(absl::FunctionRef<absl::Status(VariableLease&)> work);

 private:
  explicit DeviceSession(Backend& backend);

  Backend& backend_;
  VariableLock variable_lock_;
  DeviceContext device_context_;
};

}  // namespace graphtap::gpu
