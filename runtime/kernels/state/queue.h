#pragma once

#include <condition_variable>
#include <deque>
#include <list>

#include <absl/functional/function_ref.h>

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
    std::vector<std::optional<Shape>> shapes;  // As in PartialShape.
    int64_t capacity = -1;                     // Negative if an enqueue never waits.

    bool operator==(const Spec&) const = default;
  };

  Queue(std::string name, Spec spec) : name_(std::move(name)), spec_(std::move(spec)) {}

  const Spec& spec() const { return spec_; }

  // Adds make(0) to make(count - 1), with no other caller's between them.
  absl::Status Enqueue(const KernelContext& context, int64_t count,
                       absl::FunctionRef<absl::StatusOr<Element>(int64_t)> make);

  // Waits for `count` elements. Once it is closed, `at_least` will do.
  absl::StatusOr<std::vector<Element>> Dequeue(const KernelContext& context, int64_t count,
                                               int64_t at_least);

  absl::Status Close(bool cancel_pending_enqueues);

  // Whether it is closed, and then the components of each element.
  absl::StatusOr<std::vector<Tensor>> Save() const override;
  absl::Status Restore(std::span<const Tensor> state) override;

  int32_t size() const;
  bool is_closed() const;

 private:
  using Line = std::list<int64_t>;  // How many elements each caller brings or wants.
  class Turn;

  absl::Status Wait(const KernelContext& context, std::unique_lock<std::mutex>& lock,
                    absl::FunctionRef<bool()> is_ready);
  bool HasRoom() const;

  const std::string name_;
  const Spec spec_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Element> elements_;
  uint64_t bytes_ = 0;
  Line producers_;
  Line consumers_;
  bool is_closed_ = false;
  bool cancels_producers_ = false;
};

}  // namespace graphtap
