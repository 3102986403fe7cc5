#include "runtime/device/variables.h"

#include "base/status.h"
#include "runtime/device/device_context.h"

namespace graphtap::gpu {
namespace {

bool IsOnHost(Variable& variable) {
  const MutexLock lock(variable.mutex);
  return variable.value.has_value();
}

}  // namespace

absl::Status VariableLock::Lock(absl::FunctionRef<absl::Status()> check) {
  constexpr absl::Duration kBetweenChecks = absl::Milliseconds(5);
  const MutexLock lock(mutex_);
  const auto place = waiters_.insert(waiters_.end(), &lock);
  while (place != waiters_.begin()) {
    changed_.WaitFor(mutex_, kBetweenChecks);
    if (place == waiters_.begin()) break;
    absl::Status status;
    {
      const MutexUnlock unlock(mutex_);
      status = check();
    }
    if (!status.ok()) {
      waiters_.erase(place);
      changed_.SignalAll();
      return status;
    }
  }
  return absl::OkStatus();
}

void VariableLock::Unlock() {
  const MutexLock lock(mutex_);
  waiters_.pop_front();
  changed_.SignalAll();
}

absl::Status VariableLease::Acquire(absl::FunctionRef<absl::Status()> check) {
  if (!is_held_) RETURN_IF_ERROR(lock_.Lock(check));
  is_held_ = true;
  return absl::OkStatus();
}

absl::Status VariableLease::Release() {
  if (!is_held_) return absl::OkStatus();
  is_held_ = false;
  absl::Status status = device_context_.Synchronize();
  lock_.Unlock();
  return status;
}

void VariableLease::EndStep() {
  retained_.clear();
  retained_at_last_trim_ = 0;
  if (is_held_) lock_.Unlock();
  is_held_ = false;
}

void VariableLease::Retain(const Tensor& value) {
  // A loop that assigns would otherwise keep every value that the variable ever had.
  if (retained_.size() > 2 * retained_at_last_trim_) {
    absl::erase_if(retained_, [](const auto& entry) { return !entry.second.is_shared(); });
    retained_at_last_trim_ = retained_.size();
  }
  retained_.try_emplace(value.device_memory(), value);
}

absl::Status VariableLease::SyncToDevice(Variable& variable, DType dtype, const Node& node) {
  if (variable.device_value.has_value()) return variable.CheckDType(dtype);
  ASSIGN_OR_RETURN(const Tensor value, variable.Read(dtype));
  ASSIGN_OR_RETURN(variable.device_value, device_context_.Upload(value, &node));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> VariableLease::Read(Variable& variable, DType dtype, const Node& node) {
  RETURN_IF_ERROR(SyncToDevice(variable, dtype, node));
  Retain(variable.device_value);
  return variable.device_value;
}

absl::StatusOr<Tensor> VariableLease::ValueForUpdate(Variable& variable, DType dtype,
                                                     const Node& node) {
  RETURN_IF_ERROR(SyncToDevice(variable, dtype, node));
  Tensor& value = variable.device_value;
  retained_.erase(value.device_memory());
  if (value.is_shared()) {
    Retain(value);
    ASSIGN_OR_RETURN(value, Cloned(value));
  }
  const MutexLock lock(variable.mutex);
  variable.value.Reset();
  return value;
}

void VariableLease::Assign(Variable& variable, const Tensor& value) {
  variable.device_value = value;
  Retain(value);
  const MutexLock lock(variable.mutex);
  variable.value.Reset();
}

absl::Status VariableLease::SyncToHost(Variable& variable, bool will_change, const Node* node) {
  if (!variable.device_value.has_value()) return absl::OkStatus();
  if (!IsOnHost(variable)) {
    ASSIGN_OR_RETURN(Tensor value, device_context_.Download(variable.device_value, node));
    const MutexLock lock(variable.mutex);
    variable.value = std::move(value);
  }
  if (will_change) variable.device_value.Reset();
  return absl::OkStatus();
}

}  // namespace graphtap::gpu
