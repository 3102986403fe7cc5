// Runs now what would give the same result in every step, and removes ops that do nothing.

#include "base/units.h"
#include "runtime/cpu/statistics.h"
#include "runtime/passes/passes.h"
#include "runtime/plan/callees.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/buffer_pool.h"

namespace graphtap {
namespace {

// A result that is much larger than its inputs is cheaper to make than to keep.
constexpr uint64_t kMaxGrowthBytes = 4 * kMiB;
// Nothing is freed until the pass ends. Past this, large results are left for the step to make.
constexpr uint64_t kMaxFoldedBytes = 4 * kGiB;
constexpr uint64_t kSmallBytes = 4 * kKiB;

class Folder {
 public:
  Folder(Body& body, const PassContext& context) : body_(body), context_(context) {}

  void Visit(int id) {
    Operation& op = body_[id];
    body_.Refresh(op);
    if (!op.is_free() || op.flow != Flow::kNone) return;
    // In a file, it may yet be fed.
    if (context_.is_for_file && op.op == "PlaceholderWithDefault") return;
    // Ops with no inputs are constants and handles, which other passes and kernels rely on.
    const bool may_fold = context_.IsOn(Pass::kFold) || op.inputs.empty();
    if (op.op == "ReadVariableOp") {
      if (context_.IsOn(Pass::kFreeze)) Freeze(id);
    } else if (may_fold && op.Has(&OpDef::forwards_inputs) &&
               (!op.may_be_dead || op.inputs.size() == 1)) {
      Bypass(id);
    } else if (may_fold && op.op_def->is_pure) {
      Evaluate(id);
    } else if (may_fold && !op.may_be_dead) {
      PassInvariantsAround(id);
    }
  }

 private:
  void Freeze(int id) {
    Variable* const variable = VariableAt(body_, body_[id].inputs[0]);
    if (variable == nullptr) return;
    const Tensor value = context_.frozen_value(*variable);
    if (value.dtype() != body_[id].outputs[0].dtype) return;
    Replace(id, {&value, 1}, /*is_learned=*/true);
    body_[body_.size() - 1].last_name = body_.Keep(variable->name);
  }

  void Bypass(int id) {
    Operation& op = body_[id];
    for (int i = 0; i < std::ssize(op.inputs); ++i) {
      body_.Redirect({id, i}, op.inputs[i]);
      Operation& source = body_[op.inputs[i].node];
      source.is_root |= op.is_root && source.runs();
    }
    op.is_root = false;
  }

  void PassInvariantsAround(int id) {
    const Operation& op = body_[id];
    for (int i = 0; i < std::ssize(op.inputs); ++i) {
      if (IsLoopInvariant(op, i) && body_.ConstantAt(op.inputs[i]) != nullptr)
        body_.Redirect({id, i}, op.inputs[i]);
    }
  }

  // An op that fails is left to fail in its turn, after the prints that come before it.
  void Evaluate(int id) {
    const Operation& op = body_[id];
    const auto is_object = [](OutputType type) {
      return type.is_ref || StorageType(type.dtype) == DType::kResource;
    };
    if (context_.is_for_file &&
        (op.op == "Dequantize" || std::ranges::any_of(op.outputs, is_object)))
      return;
    std::vector<Tensor> slots;
    std::vector<InputSlot> inputs;
    uint64_t input_bytes = 0;
    bool is_learned = false;
    for (const TensorId input : op.inputs) {
      if (body_.ConstantAt(input) == nullptr) return;
      is_learned |= learned_.contains(input.node);
      inputs.push_back({static_cast<int>(slots.size())});
      input_bytes += slots.emplace_back(*body_.ConstantAt(input)).bytes().size();
    }
    const KernelOr kernel = context_.MakeKernel(body_, op);
    if (!kernel.ok()) return;
    const uint64_t growth = op.op == "Dequantize" || op.op == "_DequantizeBlocks" ? 8 : 2;
    const uint64_t max_bytes =
        folded_bytes_ > kMaxFoldedBytes ? kSmallBytes : growth * input_bytes + kMaxGrowthBytes;
    const BufferPool::Owner pool = BufferPool::Create(max_bytes);
    const BufferPool::Scope scope(pool.get());
    const RunOptions options;
    FrameCache frames;
    Step step(options, /*threads=*/1, frames);
    std::vector<Tensor> outputs(op.outputs.size());
    KernelContext kernel_context(op, slots.data(), inputs, outputs.data(), step);
    if ((*kernel)->Compute(kernel_context).ok() &&
        (op.inputs.empty() || !MustBeWatched(outputs, is_learned))) {
      folded_bytes_ += pool->busy_bytes();
      Replace(id, outputs, is_learned);
    }
  }

  // An infinity that is made of the graph's own constants is there on purpose.
  bool MustBeWatched(std::span<const Tensor> outputs, bool is_learned) const {
    return context_.check_numerics != NumericsCheck::kOff &&
           std::ranges::any_of(outputs, [&](const Tensor& output) {
             return !IsAllFinite(output, 1) && (is_learned || Statistics::Of(output).nans > 0);
           });
  }

  void Replace(int id, std::span<const Tensor> values, bool is_learned) {
    for (int i = 0; i < std::ssize(values); ++i) {
      const TensorId constant = body_.AddConstant(values[i]);
      body_[constant.node].name = body_[id].name;
      body_[constant.node].origin = body_[id].origin;
      if (is_learned) learned_.insert(constant.node);
      body_.Redirect({id, i}, constant);
    }
    body_[id].is_root = false;
  }

  Body& body_;
  const PassContext& context_;
  uint64_t folded_bytes_ = 0;
  std::set<int> learned_;  // The constants that come from variables.
};

}  // namespace

void FoldConstants(Body& body, const PassContext& context) {
  Folder folder(body, context);
  for (int id = 0; id < body.size(); ++id) folder.Visit(id);
}

}  // namespace graphtap
