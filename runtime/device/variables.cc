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
  const auto place = line_.insert(line_.end(), &lock);
  while (place != line_.begin()) {
    changed_.WaitFor(mutex_, kBetweenChecks);
    if (place == line_.begin()) break;
    absl::Status status;
    {
      const MutexUnlock unlock(mutex_);
      status = check();
    }
    if (!status.ok()) {
      line_.erase(place);
      changed_.SignalAll();
      return status;
    }
  }
  return absl::OkStatus();
}

void VariableLock::Unlock() {
  const MutexLock lock(mutex_);
  line_.pop_front();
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
  absl::Status status = lane_.Synchronize();
  lock_.Unlock();
  return status;
}

void VariableLease::EndStep() {
  borrowed_.clear();
  borrowed_at_last_trim_ = 0;
  if (is_held_) lock_.Unlock();
  is_held_ = false;
}

void VariableLease::Borrow(const Tensor& value) {
  // A loop that assigns would otherwise keep every value that the variable ever had.
  if (borrowed_.size() > 2 * borrowed_at_last_trim_) {
    absl::erase_if(borrowed_, [](const auto& entry) { return !entry.second.is_shared(); });
    borrowed_at_last_trim_ = borrowed_.size();
  }
  borrowed_.try_emplace(value.device_memory(), value);
}

absl::Status VariableLease::SendOut(Variable& variable, DType dtype, const Node& node) {
  if (variable.device_value.has_value()) return variable.CheckDType(dtype);
  ASSIGN_OR_RETURN(const Tensor value, variable.Read(dtype));
  ASSIGN_OR_RETURN(variable.device_value, lane_.Upload(value, &node));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> VariableLease::Read(Variable& variable, DType dtype, const Node& node) {
  RETURN_IF_ERROR(SendOut(variable, dtype, node));
  Borrow(variable.device_value);
  return variable.device_value;
}

absl::StatusOr<Tensor> VariableLease::ValueForUpdate(Variable& variable, DType dtype,
                                                     const Node& node) {
  RETURN_IF_ERROR(SendOut(variable, dtype, node));
  Tensor& value = variable.device_value;
  borrowed_.erase(value.device_memory());
  if (value.is_shared()) {
    Borrow(value);
    ASSIGN_OR_RETURN(value, Cloned(value));
  }
  const MutexLock lock(variable.mutex);
  variable.value.Reset();
  return value;
}

void VariableLease::Assign(Variable& variable, const Tensor& value) {
  variable.device_value = value;
  Borrow(value);
  const MutexLock lock(variable.mutex);
  variable.value.Reset();
}

absl::Status VariableLease::BringHome(Variable& variable, bool will_change, const Node* node) {
  if (!variable.device_value.has_value()) return absl::OkStatus();
  if (!IsOnHost(variable)) {
    ASSIGN_OR_RETURN(Tensor value, lane_.Download(variable.device_value, node));
    const MutexLock lock(variable.mutex);
    variable.value = std::move(value);
  }
  if (will_change) variable.device_value.Reset();
  return absl::OkStatus();
}

}  // namespace graphtap::gpu
