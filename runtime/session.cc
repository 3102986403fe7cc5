#include "graphtap/runtime/session.h"

#include <mutex>

#include "base/status.h"
#include "runtime/program.h"

namespace graphtap {

struct Session::State {
  // An op with no kernel for the session's device runs on the CPU.
  KernelOr CreateKernel(const Node& node) {
    const KernelFactory* factory = graph->registry().FindKernel(node.op, options.device);
    if (factory == nullptr) factory = graph->registry().FindKernel(node.op, Device::kCpu);
    return (*factory)({node, options, variables});
  }

  const std::shared_ptr<const Graph> graph;
  const SessionOptions options;
  std::mutex mutex;
  std::map<std::string, Variable> variables;
  absl::flat_hash_map<const Node*, std::unique_ptr<Kernel>> kernels;
};

Session::Session(std::shared_ptr<const Graph> graph, SessionOptions options)
    : state_(new State{std::move(graph), std::move(options)}) {}

Session::~Session() = default;

absl::StatusOr<std::unique_ptr<Plan>> Session::Prepare(const StepSpec& spec) {
  ASSIGN_OR_RETURN(Program program, Compile(*state_->graph, spec));
  const std::lock_guard lock(state_->mutex);
  for (Instruction& instruction : program.instructions) {
    const Node& node = *instruction.node;
    if (!state_->kernels.contains(&node)) {
      KernelOr kernel = state_->CreateKernel(node);
      RETURN_IF_ERROR(node.Blame(kernel.status()));
      state_->kernels[&node] = *std::move(kernel);
    }
    instruction.kernel = state_->kernels[&node].get();
  }
  return MakeExecutor(std::move(program), state_);
}

std::vector<const Node*> Session::UnplannedLoggingNodes() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<const Node*> unplanned;
  for (const Node& node : state_->graph->nodes()) {
    if (node.op_def != nullptr && node.op_def->logs && !state_->kernels.contains(&node)) {
      unplanned.push_back(&node);
    }
  }
  return unplanned;
}

}  // namespace graphtap
