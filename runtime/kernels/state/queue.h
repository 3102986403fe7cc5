#pragma once

#include <deque>
#include <list>

#include <absl/functional/function_ref.h>

#include "graphtap/base/mutex.h"
#include "graphtap/runtime/kernel.h"

namespace graphtap {

// Passes tuples of tensors from step to step. Callers that must wait are served in the order in
// which they came, and give up when their step stops. Thread-safe.
class Queue final : public Saveable {
 public:
  static constexpr absl::string_view kKind = "queue";

  // Whatever its capacity, a queue that would hold more fails with RESOURCE_EXHAUSTED.
  static constexpr int64_t kMaxElements = 1 << 20;
  static constexpr uint64_t kMaxBytes = uint64_t{4} << 30;

  using Element = std::vector<Tensor>;

  struct Spec {
    std::vector<DType> dtypes;
    std::vector<std::optional<Shape>> shapes;  // Each is like PartialShape::dims.
    int64_t capacity = -1;                     // If this is negative, an enqueue never waits.

    bool operator==(const Spec&) const = default;
  };

  Queue(std::string name, Spec spec) : name_(std::move(name)), spec_(std::move(spec)) {}

  const Spec& spec() const { return spec_; }

  // Adds make(0) to make(count - 1), with no other caller's between them.
  absl::Status Enqueue(const KernelContext& context, int64_t count,
                       absl::FunctionRef<absl::StatusOr<Element>(int64_t)> make)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Waits for `count` elements, and removes them. Once the queue is closed, `at_least` elements
  // will do.
  absl::StatusOr<std::vector<Element>> Dequeue(const KernelContext& context, int64_t count,
                                               int64_t at_least) ABSL_LOCKS_EXCLUDED(mutex_);

  absl::Status Close(bool cancel_pending_enqueues) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns whether the queue is closed, followed by the components of each element.
  absl::StatusOr<std::vector<Tensor>> Save() const override ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Restore(std::span<const Tensor> state) override ABSL_LOCKS_EXCLUDED(mutex_);

  int32_t size() const ABSL_LOCKS_EXCLUDED(mutex_);
  bool is_closed() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // Each waiting caller has an entry, which says how many elements it brings or wants.
  using WaitList = std::list<int64_t>;
  class Waiter;

  // Fails if the step has stopped. Otherwise waits until the queue changes, or for a short while.
  absl::Status WaitForChange(const KernelContext& context) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasRoom() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool CanDequeue(int64_t count) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string name_;
  const Spec spec_;
  mutable Mutex mutex_;
  CondVar changed_;
  std::deque<Element> elements_ ABSL_GUARDED_BY(mutex_);
  uint64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  WaitList producers_ ABSL_GUARDED_BY(mutex_);
  WaitList consumers_ ABSL_GUARDED_BY(mutex_);
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  bool cancels_producers_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace graphtap
