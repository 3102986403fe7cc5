#pragma once

#include "base/status.h"
#include "graphtap/base/mutex.h"
#include "runtime/cpu/gemm.h"
#include "runtime/tensor/buffer_pool.h"

namespace graphtap {

// One node's weights in the form that its product reads, packed once if they are constant.
// Thread-safe.
class PackedWeights {
 public:
  explicit PackedWeights(bool is_constant) : is_constant_(is_constant) {}

  bool is_constant() const { return is_constant_; }

  absl::StatusOr<PackedMatrices> Get(absl::FunctionRef<absl::StatusOr<PackedMatrices>()> pack) const
      ABSL_LOCKS_EXCLUDED(mutex_) {
    if (!is_constant_) return pack();
    const MutexLock lock(mutex_);
    if (!packed_.memory.has_value()) {
      const BufferPool::Scope heap(nullptr);
      ASSIGN_OR_RETURN(packed_, pack());
    }
    return packed_;
  }

 private:
  const bool is_constant_;
  mutable Mutex mutex_;
  mutable PackedMatrices packed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
