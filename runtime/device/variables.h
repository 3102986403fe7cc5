// Variables on a device. Steps have a stream each, and a stream knows nothing of the others, so
// steps take turns: one that has used a variable waits for its stream before the next may.
#pragma once

#include <list>

#include "graphtap/base/mutex.h"
#include "graphtap/runtime/resources.h"

namespace graphtap {
class Lane;

namespace gpu {

// Whether a device may hold variables of that dtype.
inline bool IsReal(DType dtype) { return dtype == DType::kFloat || dtype == DType::kHalf; }

// One for each session. First come, first served, so that training cannot starve serving.
class VariableLock {
 public:
  // Gives up once `check` fails.
  absl::Status Lock(absl::FunctionRef<absl::Status()> check) ABSL_LOCKS_EXCLUDED(mutex_);
  void Unlock() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  Mutex mutex_;
  CondVar changed_;
  std::list<const void*> line_ ABSL_GUARDED_BY(mutex_);  // The first has the lock.
};

// One lane's turn. Acquire it, outside any OpScope, before the other calls.
class VariableLease {
 public:
  VariableLease(Lane& lane, VariableLock& lock) : lane_(lane), lock_(lock) {}

  absl::Status Acquire(absl::FunctionRef<absl::Status()> check);
  absl::Status Release();
  bool is_held() const { return is_held_; }

  // The stream must be idle.
  void EndStep();

  // As Variable's Read and ValueForUpdate, on the device. The second needs an OpScope.
  absl::StatusOr<Tensor> Read(Variable& variable, DType dtype, const Node& node);
  absl::StatusOr<Tensor> ValueForUpdate(Variable& variable, DType dtype, const Node& node);

  // `value` is on the device.
  void Assign(Variable& variable, const Tensor& value);

  // Brings `variable.value` up to date, for code that knows no device.
  absl::Status BringHome(Variable& variable, bool will_change, const Node* node);

 private:
  absl::Status SendOut(Variable& variable, DType dtype, const Node& node);
  void Borrow(const Tensor& value);

  Lane& lane_;
  VariableLock& lock_;
  bool is_held_ = false;

  // Values that this step may still read after its turn. While they are here they count as shared,
  // so another stream neither writes over them nor reuses their memory.
  absl::flat_hash_map<const Object*, Tensor> borrowed_;
  size_t borrowed_at_last_trim_ = 0;
};

}  // namespace gpu
}  // namespace graphtap
