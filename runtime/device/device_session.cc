#include "runtime/device/device_session.h"

#include "base/status.h"
#include "runtime/device/backends.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/buffer_pool.h"

namespace graphtap::gpu {

absl::StatusOr<std::unique_ptr<DeviceSession>> DeviceSession::Open() {
  ASSIGN_OR_RETURN(Backend* const backend, Within("no GPU", FindBackend()));
  return std::unique_ptr<DeviceSession>(new DeviceSession(*backend));
}

DeviceSession::DeviceSession(Backend& backend)
    : backend_(backend),
      device_context_(backend, variable_lock_,
                      {.max_step_bytes = UINT64_MAX, .disabled_passes = {Pass::kReplay}}) {}

absl::Status DeviceSession::Run(absl::FunctionRef<absl::Status(DeviceContext&)> work) {
  const BufferPool::Owner pool = BufferPool::Create(UINT64_MAX);
  const BufferPool::Scope scope(pool.get());
  const RunOptions options;
  FrameCache frames;
  Step step(options, /*threads=*/1, frames, &device_context_);
  absl::Status status = device_context_.Run(step, [&] { return work(device_context_); });
  device_context_.ReleaseResources();
  return status;
}

absl::Status DeviceSession::RunWithVariables(absl::FunctionRef<absl::Status(VariableLease&)> work) {
  return Run([&](DeviceContext& device_context) {
    RETURN_IF_ERROR(device_context.variables().Acquire([] { return absl::OkStatus(); }));
    return work(device_context.variables());
  });
}

}  // namespace graphtap::gpu
