// Keeps variables on a device. Steps have a stream each, and a stream knows nothing of the others,
// so steps take turns: one that has used a variable waits for its stream before the next may.
#pragma once

#include <list>

#include "graphtap/base/mutex.h"
#include "graphtap/runtime/resources.h"

namespace graphtap::gpu {

class DeviceContext;

// Returns whether a device may hold variables of that dtype.
inline bool IsReal(DType dtype) { return dtype == DType::kFloat || dtype == DType::kHalf; }

// Locks all the variables of one session. Steps get it in the order in which they asked, so that
// training cannot starve serving.
class VariableLock {
 public:
  // Waits for the lock, and gives up once `check` fails.
  absl::Status Lock(absl::FunctionRef<absl::Status()> check) ABSL_LOCKS_EXCLUDED(mutex_);
  void Unlock() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  Mutex mutex_;
  CondVar changed_;
  std::list<const void*> waiters_ ABSL_GUARDED_BY(mutex_);  // The first waiter holds the lock.
};

// One context's hold on the VariableLock. Acquire it, outside any OpScope, before the other calls.
class VariableLease {
 public:
  VariableLease(DeviceContext& device_context, VariableLock& lock)
      : device_context_(device_context), lock_(lock) {}

  absl::Status Acquire(absl::FunctionRef<absl::Status()> check);
  absl::Status Release();
  bool is_held() const { return is_held_; }

  // Releases the lock and the retained values. The stream must be idle.
  void EndStep();

  // These do on the device what Variable's methods of the same names do. ValueForUpdate() needs an
  // OpScope.
  absl::StatusOr<Tensor> Read(Variable& variable, DType dtype, const Node& node);
  absl::StatusOr<Tensor> ValueForUpdate(Variable& variable, DType dtype, const Node& node);

  // Sets the variable to `value`, which is on the device.
  void Assign(Variable& variable, const Tensor& value);

  // Brings `variable.value` up to date, for code that knows no device.
  absl::Status SyncToHost(Variable& variable, bool will_change, const Node* node);

 private:
  absl::Status SyncToDevice(Variable& variable, DType dtype, const Node& node);
  void Retain(const Tensor& value);

  DeviceContext& device_context_;
  VariableLock& lock_;
  bool is_held_ = false;

  // This step may still read these values after it releases the lock. While they are here they
  // count as shared, so another stream neither writes over them nor reuses their memory.
  absl::flat_hash_map<const Object*, Tensor> retained_;
  size_t retained_at_last_trim_ = 0;
};

}  // namespace graphtap::gpu
