#pragma once

#include <absl/container/flat_hash_map.h>

#include "graphtap/runtime/resources.h"
#include "runtime/kernels/state/shared_mutex.h"

namespace graphtap {

// A map from integers or strings to tensors of one shape. Thread-safe.
class Table final : public Saveable {
 public:
  static constexpr absl::string_view kKind = "table";
  static constexpr int64_t kMaxEntries = int64_t{1} << 27;

  struct Spec {
    DType key_dtype;
    DType value_dtype;
    Shape value_shape;
    // A table that is not mutable must be imported before it is used, and then never changes.
    bool is_mutable;

    bool operator==(const Spec&) const = default;
  };

  explicit Table(Spec spec) : spec_(std::move(spec)) {}

  const Spec& spec() const { return spec_; }

  // Returns the value of each key, or else of `fallback`, which is one value, or one for each key.
  absl::StatusOr<Tensor> Find(const Tensor& keys, const Tensor& fallback) const
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Replaces all that the table holds.
  absl::Status Import(const Tensor& keys, const Tensor& values) ABSL_LOCKS_EXCLUDED(mutex_);

  absl::Status Insert(const Tensor& keys, const Tensor& values) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Remove(const Tensor& keys) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the keys and their values.
  absl::StatusOr<std::pair<Tensor, Tensor>> Export() const ABSL_LOCKS_EXCLUDED(mutex_);

  // A table that cannot change is not saved, since the model's init op fills it.
  absl::StatusOr<std::vector<Tensor>> Save() const override;
  absl::Status Restore(std::span<const Tensor> state) override;

  int64_t size() const ABSL_LOCKS_EXCLUDED(mutex_);
  bool is_ready() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // Returns the shape of a tensor that has a value for each of these keys.
  absl::StatusOr<Shape> ShapeOfValues(const Tensor& keys, DType value_dtype) const;
  absl::Status CheckEntries(const Tensor& keys, const Tensor& values) const;
  absl::Status CheckIsMutable() const;

  absl::Status Reserve(int64_t count) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Add(const Tensor& keys, const Tensor& values) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Spec spec_;
  mutable SharedMutex mutex_;
  bool is_ready_ ABSL_GUARDED_BY(mutex_) = spec_.is_mutable;
  // Maps the bytes of a key to its row in the two tensors, which have room for more rows.
  absl::flat_hash_map<std::string, int64_t> rows_ ABSL_GUARDED_BY(mutex_);
  Tensor keys_ ABSL_GUARDED_BY(mutex_);
  Tensor values_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
