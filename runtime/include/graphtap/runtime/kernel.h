// What a kernel's author needs.
#pragma once

#include <memory>
#include <mutex>
#include <span>

#include "graphtap/runtime/graph.h"
#include "graphtap/runtime/listener.h"
#include "graphtap/runtime/session.h"

namespace graphtap {

// State that outlives a step.
struct Variable {
  std::string name;
  DType dtype = DType::kInvalid;
  std::mutex mutex;
  Tensor value;  // Holds nothing until it is first assigned.
};

// What an edge carries: a tensor, or a reference to a variable.
struct Slot {
  Tensor tensor;
  Variable* variable = nullptr;
};

struct InputSlot {
  int slot = 0;
  bool is_last_use = false;
  bool reads_variable = false;  // The slot has a reference, and the kernel wants its value.
};

// One kernel's view of one step. Inputs have the dtypes that the op declares.
class KernelContext {
 public:
  KernelContext(const Node& node, Slot* slots, std::span<const InputSlot> inputs, Slot* outputs,
                std::span<Listener* const> listeners)
      : node_(node), slots_(slots), inputs_(inputs), outputs_(outputs), listeners_(listeners) {}

  int input_count() const { return static_cast<int>(inputs_.size()); }
  const Tensor& input(int index) const { return slots_[inputs_[index].slot].tensor; }
  Variable& input_variable(int index) const { return *slots_[inputs_[index].slot].variable; }

  void set_output(int index, Tensor tensor) { outputs_[index].tensor = std::move(tensor); }
  void set_output(int index, Variable& variable) { outputs_[index].variable = &variable; }

  // Makes an input the output, and a reference a reference if the op forwards those.
  void Forward(int input_index, int output_index);

  absl::StatusOr<Tensor*> AllocateOutput(int index, Shape shape);

  // Output 0, in the memory of an input of the same dtype and shape if nothing else needs that.
  absl::StatusOr<Tensor*> ReuseInputOrAllocate(const Shape& shape);

  void Print(absl::string_view stream, absl::string_view text, absl::string_view end) const;

  // Tells the listeners, and returns the error for Compute to return.
  absl::Status Fail(FailureEvent::Kind kind, absl::string_view text,
                    std::span<const Tensor> data = {}) const;

 private:
  const Node& node_;
  Slot* const slots_;
  const std::span<const InputSlot> inputs_;
  Slot* const outputs_;
  const std::span<Listener* const> listeners_;
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  // Sets every output. Several steps may be in here at once. Errors need not name the node.
  virtual absl::Status Compute(KernelContext& context) const = 0;
};

// What a kernel is made from. All of it outlives the kernel.
struct KernelSetup {
  const Node& node;
  const SessionOptions& options;
  std::map<std::string, Variable>& variables;  // The session's, by container and name.
};

using KernelOr = absl::StatusOr<std::unique_ptr<Kernel>>;

// A kernel whose Compute is `function`.
template <typename Function>
KernelOr MakeKernel(Function function) {
  class FunctionKernel final : public Kernel {
   public:
    explicit FunctionKernel(Function compute) : compute_(std::move(compute)) {}
    absl::Status Compute(KernelContext& context) const override { return compute_(context); }

   private:
    const Function compute_;
  };
  return std::unique_ptr<Kernel>(std::make_unique<FunctionKernel>(std::move(function)));
}

// The factory for a kernel that needs no attributes.
KernelFactory Stateless(absl::Status (*compute)(KernelContext&));

// The error for a dtype that a kernel does not handle.
absl::Status NoKernelFor(DType dtype);

}  // namespace graphtap
