// Declares all that the author of a kernel needs.
#pragma once

#include <memory>
#include <span>

#include "graphtap/runtime/graph.h"
#include "graphtap/runtime/listener.h"
#include "graphtap/runtime/resources.h"
#include "graphtap/runtime/session.h"

namespace graphtap {

struct Program;
class Step;

struct InputSlot {
  int slot = 0;
  bool is_spare = false;  // Nothing else in the step reads it, so the kernel may take it.
};

// One kernel's view of one step. Inputs have the dtypes that the op declares, but a reference is a
// handle to its Variable, as a resource is.
class KernelContext {
 public:
  KernelContext(const Node& node, Tensor* slots, std::span<const InputSlot> inputs, Tensor* outputs,
                Step& step)
      : node_(node), slots_(slots), inputs_(inputs), outputs_(outputs), step_(step) {}

  const Node& node() const { return node_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  const Tensor& input(int index) const { return slots_[inputs_[index].slot]; }

  // Returns what a resource, variant or reference input points to. Fails if that is not a T.
  template <typename T>
  absl::StatusOr<T*> input_object(int index) const {
    const std::span<const Handle> handles = input(index).values<Handle>();
    T* const object = handles.size() == 1 ? dynamic_cast<T*>(handles[0].get()) : nullptr;
    if (object == nullptr) return NotA(T::kKind, index);
    return object;
  }

  // Returns the input itself if nothing else needs it, so that it may turn out not to be shared. Do
  // not read that input afterwards.
  Tensor TakeInput(int index) {
    Tensor& tensor = slots_[inputs_[index].slot];
    return inputs_[index].is_spare ? std::move(tensor) : tensor;
  }

  // Returns whether the kernel may write over that input.
  bool owns_input(int index) const { return inputs_[index].is_spare && !input(index).is_shared(); }

  const Tensor& output(int index) const { return outputs_[index]; }
  void set_output(int index, Tensor tensor) { outputs_[index] = std::move(tensor); }

  // Sets the output if there is a tensor, and returns the status.
  absl::Status SetOutput(int index, absl::StatusOr<Tensor> tensor);

  void Forward(int input_index, int output_index) { outputs_[output_index] = input(input_index); }

  absl::StatusOr<Tensor*> AllocateOutput(int index, Shape shape);

  // Sets output 0 and returns it. It takes over the memory of an input of the same dtype and shape,
  // if nothing else needs that.
  absl::StatusOr<Tensor*> ReuseInputOrAllocate(const Shape& shape);

  // Sets output 0 to the elements of that input, and returns it for the kernel to change. The
  // elements are copied only if something else needs them.
  absl::StatusOr<Tensor*> ReuseOrCopyInput(int index);

  void Print(absl::string_view stream, absl::string_view text, absl::string_view end,
             std::atomic<int64_t>* prints_left = nullptr) const;
  void Summarize(int64_t step, absl::string_view serialized_summary) const;

  // Tells the listeners, and returns the error for Compute to return.
  absl::Status Fail(FailureEvent::Kind kind, absl::string_view text,
                    std::span<const Tensor> data = {}) const;

  // Returns an error once the step is cancelled or out of time. A kernel that waits must poll it.
  absl::Status CheckNotStopped() const;

  Step& step() const { return step_; }

 private:
  static absl::Status NotA(absl::string_view kind, int index);

  const Node& node_;
  Tensor* const slots_;
  const std::span<const InputSlot> inputs_;
  Tensor* const outputs_;
  Step& step_;
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  // Sets every output. Several steps may be in here at once. Errors need not name the node.
  virtual absl::Status Compute(KernelContext& context) const = 0;
};

// Holds what a kernel is made from. The node, the options and the resources outlive the kernel.
// Each plan makes its own kernels, so state that must last belongs in `resources`.
struct KernelSetup {
  const Node& node;
  const SessionOptions& options;
  Resources& resources;
  std::span<const Tensor> constants;  // Each input has its value here, if that never changes.
  std::span<const Program* const> functions;  // The node's attributes name these functions.
};

using KernelOr = absl::StatusOr<std::unique_ptr<Kernel>>;

// Returns a kernel whose Compute is `function`.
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

// Returns the factory for a kernel that needs no attributes.
KernelFactory Stateless(absl::Status (*compute)(KernelContext&));

// Returns a kernel whose only output is always `value`.
KernelOr ConstantKernel(Tensor value);

// Returns the error for a dtype that a kernel does not handle.
absl::Status NoKernelFor(DType dtype);

}  // namespace graphtap
