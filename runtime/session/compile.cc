#include "runtime/session/compile.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "runtime/device/assert_guards.h"
#include "runtime/device/placement.h"
#include "runtime/device/roles.h"
#include "runtime/graph/missing_ops.h"
#include "runtime/graph/node_types.h"
#include "runtime/plan/callees.h"
#include "runtime/plan/emit.h"
#include "runtime/plan/lower.h"
#include "runtime/taps/numerics.h"
#include "runtime/taps/unfused.h"

namespace graphtap {
namespace {

using Caller = gpu::PlacementOptions::Caller;

// Maps each fused op to a program of the ops that it stands for.
using Unfused = absl::flat_hash_map<const Operation*, const Program*>;

class Compiler {
 public:
  Compiler(const PassContext& context, gpu::DeviceSession* device)
      : context_(context), device_(device) {}

  absl::StatusOr<std::unique_ptr<Executable>> CompileStep(const Subgraph& step) {
    const absl::Status status = Compile(step, "", {}, Caller::kUser, NewProgram());
    RETURN_IF_ERROR(RefuseMissingOps(unknown_ops_, *step.graph));
    RETURN_IF_ERROR(status);
    const Body& body = executable_->bodies.front();
    for (int id = 0; id < body.parameter_count; ++id) {
      executable_->feed_dtypes.push_back(body[id].outputs[0].dtype);
    }
    return std::move(executable_);
  }

 private:
  Program& NewProgram() {
    return executable_->programs.emplace_back(
        Program{static_cast<int>(executable_->programs.size())});
  }

  // `known` has the values of the parameters that are the same in every call.
  absl::Status Compile(const Subgraph& source, const std::string& prefix,
                       std::span<const Tensor> known, Caller caller, Program& program) {
    Body& body = executable_->bodies.emplace_back();
    RETURN_IF_ERROR(Lower(source, {prefix, context_.IsOn(Pass::kInline), &budget_}, body));
    RETURN_IF_ERROR(NoteUnknownOps(body));
    if (!unknown_ops_.empty()) return VisitCallees(body);
    for (int id = 0; id < std::ssize(known); ++id) {
      if (known[id].has_value()) body.Redirect({id}, body.AddConstant(known[id]));
    }
    body.Sweep();
    const bool defers_reports = device_ != nullptr && context_.IsOn(Pass::kGuard);
    if (defers_reports) gpu::UnwrapAssertGuards(body, context_.registry);
    Simplify(body, context_);
    const bool checks = context_.check_numerics != NumericsCheck::kOff;
    Unfused unfused;
    if (checks && device_ == nullptr) {
      ASSIGN_OR_RETURN(unfused, FuseAndRemember(body));
    } else if (!checks) {  // A GPU does not say what went on inside a fused op.
      FuseOps(body, context_);
    }
    if (device_ != nullptr)
      RETURN_IF_ERROR(gpu::Place(body, {caller, defers_reports, context_.registry}, *device_));
    return EmitWithChecks(body, unfused, program);
  }

  absl::StatusOr<Unfused> FuseAndRemember(Body& body) {
    const Body before = body;
    FuseOps(body, context_);
    Unfused unfused;
    for (int id = 0; id < body.size(); ++id) {
      std::optional<Body> parts = body[id].runs() ? Unfuse(before, body, id) : std::nullopt;
      if (!parts) continue;
      Program& program = NewProgram();
      unfused[&body[id]] = &program;
      RETURN_IF_ERROR(
          EmitWithChecks(executable_->bodies.emplace_back(*std::move(parts)), {}, program));
    }
    return unfused;
  }

  absl::Status EmitWithChecks(const Body& body, const Unfused& unfused, Program& program) {
    const auto make_kernel = [&](const Operation& op) -> KernelOr {
      ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, MakeKernelFor(body, op));
      return WatchNumerics(std::move(kernel), body, op,
                           unfused.contains(&op) ? unfused.at(&op) : nullptr,
                           context_.check_numerics);
    };
    return Emit(body, make_kernel, program);
  }

  absl::Status NoteUnknownOps(const Body& body) {
    for (int id = 0; id < body.size(); ++id) {
      const Operation& op = body[id];
      if (!op.runs() || op.is_typed) continue;
      if (op.op_def == nullptr) unknown_ops_.emplace(op.op, op.shown_name());
      if (unknown_ops_.empty()) {
        return op.Blame(
            InvalidArgument("its type attributes are missing, and its inputs' types are unknown"));
      }
    }
    return absl::OkStatus();
  }

  // The step cannot run, so this only finds the unknown ops in its functions, to report them all at
  // once.
  absl::Status VisitCallees(const Body& body) {
    for (int id = 0; id < body.size(); ++id) {
      for (const Callee& callee : body[id].callees)
        RETURN_IF_ERROR(CompileCallee(callee, {}, Caller::kOp).status());
    }
    return absl::OkStatus();
  }

  // Each caller gets its own copy, with its constants built in. One copy serves all recursive
  // calls.
  absl::StatusOr<const Program*> CompileCallee(const Callee& callee, std::span<const Tensor> known,
                                               Caller caller) {
    const bool is_recursive = std::ranges::count(callers_, callee.function) > 0;
    if (is_recursive && recursive_.contains(callee.function)) return recursive_[callee.function];
    if (callers_.size() == kMaxFunctionNesting) {
      return InvalidArgument("functions are nested over ", kMaxFunctionNesting, " deep, at '",
                             callee.function->name, "'");
    }
    Program& program = NewProgram();
    if (is_recursive) {
      recursive_[callee.function] = &program;
      known = {};
      caller = Caller::kOpThatReads;
    }
    callers_.push_back(callee.function);
    RETURN_IF_ERROR(Compile(*callee.function, callee.prefix, known, caller, program));
    callers_.pop_back();
    return &program;
  }

  KernelOr MakeKernelFor(const Body& body, const Operation& op) {
    std::vector<const Program*> functions;
    if (!op.callees.empty()) {
      const std::span<const TensorId> arguments = ArgumentsOf(op);
      std::vector<Tensor> known(arguments.size());
      for (int i = 0; i < std::ssize(arguments); ++i) {
        if (IsPassedUnchanged(op, i)) known[i] = body[arguments[i].node].constant;
      }
      for (const Callee& callee : op.callees) {
        const bool is_condition = functions.empty() && absl::EndsWith(op.op, "While");
        ASSIGN_OR_RETURN(
            functions.emplace_back(),
            CompileCallee(callee, known, is_condition ? Caller::kOpThatReads : Caller::kOp));
      }
    }
    NoteEffects(body, op);
    KernelOr kernel = device_ == nullptr ? context_.MakeKernel(body, op, functions)
                                         : MakePlacedKernel(body, op, functions);
    RETURN_IF_ERROR(op.Blame(kernel.status()));
    return kernel;
  }

  KernelOr MakePlacedKernel(const Body& body, const Operation& op,
                            std::span<const Program* const> functions) {
    std::vector<Tensor> constants(op.inputs.size());
    for (size_t i = 0; i < constants.size(); ++i) constants[i] = body[op.inputs[i].node].constant;
    return gpu::MakePlacedKernel(op,
                                 {op, context_.options, context_.resources, constants, functions},
                                 context_.registry, *device_);
  }

  void NoteEffects(const Body& body, const Operation& op) {
    const OpDef& op_def = *op.op_def;
    if (op_def.logs) executable_->logging_nodes.push_back(op.name);
    // Listeners can discard a print, but not one that has gone to a file.
    executable_->changes_state |=
        op.op == "PrintV2" && op.Get<std::string>("output_stream").starts_with("file://");
    if (op_def.is_pure || op_def.changes_nothing) return;
    executable_->changes_state |= op.callees.empty();
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      if (op.input_dtypes[i] != DType::kResource && !TakesRef(op, i)) continue;
      executable_->changes_objects |= op.callees.empty();
      if (!op_def.writes_variables) continue;
      const Variable* const variable = VariableAt(body, op.inputs[i]);
      if (variable == nullptr) {
        executable_->writes.any = true;
      } else {
        executable_->writes.variables.insert(variable);
      }
    }
  }

  const PassContext& context_;
  gpu::DeviceSession* const device_;
  std::unique_ptr<Executable> executable_ = std::make_unique<Executable>();
  PlanBudget budget_;
  MissingOps unknown_ops_;
  std::vector<const Function*> callers_;
  absl::flat_hash_map<const Function*, const Program*> recursive_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Executable>> Compile(const Subgraph& step,
                                                    const PassContext& context,
                                                    gpu::DeviceSession* device) {
  return Compiler(context, device).CompileStep(step);
}

}  // namespace graphtap
