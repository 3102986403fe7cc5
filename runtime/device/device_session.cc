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
      lane_(backend, variable_lock_,
            {.max_step_bytes = UINT64_MAX, .disabled_passes = {Pass::kReplay}}) {}

absl::Status DeviceSession::Run(absl::FunctionRef<absl::Status(Lane&)> work) {
  const BufferPool::Owner pool = BufferPool::Create(UINT64_MAX);
  const BufferPool::Scope scope(pool.get());
  const RunOptions options;
  FrameCache frames;
  Step step(options, /*threads=*/1, frames, &lane_);
  absl::Status status = lane_.Run(step, [&] { return work(lane_); });
  lane_.Vacate();
  return status;
}

absl::Status DeviceSession::RunWithVariables(absl::FunctionRef<absl::Status(VariableLease&)> work) {
  return Run([&](Lane& lane) {
    RETURN_IF_ERROR(lane.variables().Acquire([] { return absl::OkStatus(); }));
    return work(lane.variables());
  });
}

}  // namespace graphtap::gpu
