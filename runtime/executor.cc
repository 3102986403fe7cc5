#include "base/status.h"
#include "runtime/program.h"

namespace graphtap {
namespace {

absl::Status ReadVariable(Slot& slot) {
  const std::lock_guard lock(slot.variable->mutex);
  slot.tensor = slot.variable->value;
  if (slot.tensor.dtype() != DType::kInvalid) return absl::OkStatus();
  return absl::FailedPreconditionError("Attempting to use uninitialized value " +
                                       slot.variable->name);
}

// Runs the instructions in order on the calling thread.
class Executor final : public Plan {
 public:
  Executor(Program program, std::shared_ptr<const void> owner)
      : program_(std::move(program)), owner_(std::move(owner)) {}

  absl::Status CheckFeeds(std::span<const Tensor> feeds) const override {
    if (feeds.size() != program_.feeds.size()) {
      return InvalidArgument("the plan takes ", program_.feeds.size(), " feed(s), and was given ",
                             feeds.size());
    }
    for (size_t i = 0; i < feeds.size(); ++i) {
      const auto& [name, dtype, shape] = program_.feeds[i];
      if ((dtype != feeds[i].dtype() && dtype != DType::kInvalid) ||
          !shape.Admits(feeds[i].shape())) {
        return InvalidArgument("feed '", name, "' is ", DTypeName(feeds[i].dtype()), " ",
                               ShapeText(feeds[i].shape()), ", but the graph requires ",
                               DTypeName(dtype), " ",
                               shape.dims ? shape.ToString() : "of any shape");
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> feeds,
                                          std::span<Listener* const> listeners) const override {
    RETURN_IF_ERROR(CheckFeeds(feeds));
    if (listeners.empty()) listeners = {&console_, 1};
    std::vector<Slot> slots(program_.slot_count);
    for (size_t i = 0; i < feeds.size(); ++i) slots[i].tensor = feeds[i];

    for (const Instruction& instruction : program_.instructions) {
      const absl::Status status = Execute(instruction, slots.data(), listeners);
      if (!status.ok()) return instruction.node->Blame(status);
    }
    std::vector<Tensor> results;
    results.reserve(program_.fetches.size());
    for (const InputSlot& fetch : program_.fetches) {
      if (fetch.reads_variable) RETURN_IF_ERROR(ReadVariable(slots[fetch.slot]));
      results.push_back(slots[fetch.slot].tensor);
    }
    return results;
  }

 private:
  static absl::Status Execute(const Instruction& instruction, Slot* slots,
                              std::span<Listener* const> listeners) try {
    for (const InputSlot& input : instruction.inputs) {
      if (input.reads_variable) RETURN_IF_ERROR(ReadVariable(slots[input.slot]));
    }
    KernelContext context(*instruction.node, slots, instruction.inputs,
                          slots + instruction.first_output, listeners);
    RETURN_IF_ERROR(instruction.kernel->Compute(context));
    for (const InputSlot& input : instruction.inputs) {
      if (input.is_last_use) slots[input.slot].tensor = {};
    }
    return absl::OkStatus();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  }

  const Program program_;
  const std::shared_ptr<const void> owner_;
  Listener* const console_ = &ConsoleListener();
};

}  // namespace

std::unique_ptr<Plan> MakeExecutor(Program program, std::shared_ptr<const void> owner) {
  return std::make_unique<Executor>(std::move(program), std::move(owner));
}

}  // namespace graphtap
