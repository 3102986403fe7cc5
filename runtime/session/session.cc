#include "base/status.h"
#include "runtime/kernels/state/queue.h"
#include "runtime/session/session_state.h"

namespace graphtap {

Tensor Session::State::FrozenValue(Variable& variable) const {
  if (writers_of_any > 0 || writers.contains(&variable)) return {};
  return HostValue(variable).value_or(Tensor());
}

absl::StatusOr<Tensor> Session::State::HostValue(Variable& variable) const {
  const auto read = [&] { return variable.Read(variable.dtype).value_or(Tensor()); };
  Tensor value = read();
  if (value.has_value() || device == nullptr) return value;
  RETURN_IF_ERROR(device->RunWithVariables([&](gpu::VariableLease& lease) {
    RETURN_IF_ERROR(lease.SyncToHost(variable, /*will_change=*/false, nullptr));
    value = read();
    return absl::OkStatus();
  }));
  return value;
}

void Session::State::CountWriter(const Writes& writes, int change) {
  for (const Variable* const variable : writes.variables) {
    writers[variable] += change;
    if (writers[variable] == 0) writers.erase(variable);
  }
  if (writes.any) writers_of_any += change;
  if (writes.any || !writes.variables.empty()) ++generation;
}

Session::Session(std::shared_ptr<const Graph> graph, SessionOptions options)
    : state_(new State{std::move(graph), std::move(options)}) {}

Session::~Session() = default;

absl::StatusOr<std::unique_ptr<Plan>> Session::Prepare(const StepSpec& spec) {
  return MakePlan(state_, spec);
}

std::vector<const Node*> Session::UnplannedLoggingNodes() const {
  const MutexLock lock(state_->mutex);
  std::vector<const Node*> unplanned;
  for (const Node& node : state_->graph->nodes()) {
    if (node.op_def != nullptr && node.op_def->logs &&
        !state_->planned_logging_nodes.contains(node.name)) {
      unplanned.push_back(&node);
    }
  }
  return unplanned;
}

int64_t Session::change_count() const { return state_->change_count; }

std::map<std::string, Tensor> Session::SnapshotVariables() const {
  std::map<std::string, Tensor> values;
  const MutexLock lock(state_->mutex);
  for (const auto& variable : state_->resources.ListVariables()) {
    // One that a failed GPU cannot give back is listed with no value, which nothing will save.
    const absl::StatusOr<Tensor> value = state_->HostValue(*variable);
    if (!value.ok() || value->has_value()) values[variable->name] = value.value_or(Tensor());
  }
  return values;
}

absl::Status Session::RestoreVariables(const std::map<std::string, Tensor>& values) {
  std::map<std::string, std::shared_ptr<Variable>> variables;
  for (const auto& variable : state_->resources.ListVariables())
    variables[variable->name] = variable;
  for (const auto& [name, value] : values) {
    if (!variables.contains(name))
      return absl::NotFoundError("no plan uses a variable '" + name + "'");
    RETURN_IF_ERROR(variables[name]->CheckDType(value.dtype()));
  }
  const MutexLock lock(state_->mutex);
  const auto restore = [&](auto&&...) {
    for (const auto& [name, value] : values) {
      Variable& variable = *variables[name];
      const MutexLock variable_lock(variable.mutex);
      variable.value = value;
      variable.device_value.Reset();
    }
    ++state_->generation;
    ++state_->change_count;
    return absl::OkStatus();
  };
  return state_->device == nullptr ? restore() : state_->device->RunWithVariables(restore);
}

absl::StatusOr<Session::ObjectStates> Session::SnapshotObjects(bool with_queues) const {
  ObjectStates states;
  for (const auto& [name, object] : state_->resources.ListSaveables()) {
    if (!with_queues && dynamic_cast<const Queue*>(object.get()) != nullptr) continue;
    ASSIGN_OR_RETURN(std::vector<Tensor> state, Within(name, object->Save()));
    if (!state.empty()) states[name] = std::move(state);
  }
  return states;
}

absl::Status Session::RestoreObjects(const ObjectStates& states) {
  for (const auto& [name, object] : state_->resources.ListSaveables()) {
    const auto state = states.find(name);
    if (state == states.end()) continue;
    ++state_->change_count;
    RETURN_IF_ERROR(Within(name, object->Restore(state->second)));
  }
  return absl::OkStatus();
}

}  // namespace graphtap
