#include "runtime/plan/emit.h"

#include <ranges>

#include "base/status.h"
#include "runtime/plan/schedule.h"

namespace graphtap {
namespace {

class Emitter {
 public:
  Emitter(const Body& body, Schedule schedule, Program& program)
      : body_(body), schedule_(std::move(schedule)), program_(program), first_slot_(body.size()) {}

  absl::Status Emit(absl::FunctionRef<KernelOr(const Operation&)> make_kernel) {
    AssignSlots();
    for (const int id : schedule_.order) {
      const Operation& op = body_[id];
      Instruction instruction{.node = &op, .first_output = first_slot_[id]};
      ASSIGN_OR_RETURN(instruction.kernel, make_kernel(op));
      for (const TensorId input : op.inputs) instruction.inputs.push_back({Slot(input)});
      program_.instructions.push_back(std::move(instruction));
    }
    for (const TensorId result : body_.results) {
      program_.results.push_back({Slot(result)});
      program_.result_names.push_back(body_[result.node].name);
    }
    if (std::ranges::any_of(schedule_.order, [&](int id) { return body_[id].may_be_dead; }))
      AddRunConditions();
    PlanReleases();
    return absl::OkStatus();
  }

 private:
  int Slot(TensorId id) const { return first_slot_[id.node] + id.output; }

  void AssignSlots() {
    program_.parameters.assign(body_.parameter_count, Program::kUnused);
    for (int id = 0; id < body_.size(); ++id) {
      const Operation& op = body_[id];
      if (op.is_dropped || (op.is_parameter && op.readers.empty())) continue;
      first_slot_[id] = static_cast<int>(program_.slots.size());
      program_.slots.resize(program_.slots.size() + op.outputs.size(), op.constant);
      is_kept_.resize(program_.slots.size(), op.is_constant());
      if (op.is_parameter) program_.parameters[id] = first_slot_[id];
    }
  }

  void AddRunConditions() {
    std::vector<int> position(body_.size());
    for (const int id : schedule_.order) {
      position[id] = static_cast<int>(program_.run_conditions.size());
      const Operation& op = body_[id];
      RunCondition& condition = program_.run_conditions.emplace_back();
      if (op.flow == Flow::kMerge) condition.runs = RunCondition::Runs::kIfAnyInputLive;
      if (op.flow == Flow::kTrigger) condition.runs = RunCondition::Runs::kAlways;
      for (const int control : op.control_inputs) condition.controls.push_back(position[control]);
    }
    for (const auto& [begin, end, invariants] : schedule_.loops) {
      RunCondition::Loop loop{begin};
      for (int at = end - 1; at >= begin && body_[schedule_.order[at]].flow == Flow::kNextIteration;
           --at) {
        loop.back_edges.push_back(first_slot_[schedule_.order[at]]);
      }
      for (const int enter : invariants) {
        loop.invariants.push_back(first_slot_[enter]);
        is_kept_[first_slot_[enter]] = true;
      }
      program_.run_conditions[end - 1].loops.push_back(std::move(loop));
    }
    // A parameter can be read inside a loop, where it must last for every iteration.
    for (const int slot : program_.parameters) {
      if (slot == Program::kUnused) continue;
      is_kept_[slot] = true;
      program_.final_releases.push_back(slot);
    }
  }

  // Marks the reads after which their slots are free, and returns those slots.
  std::vector<int> FindLastReads(std::vector<InputSlot>& reads) {
    std::vector<int> last;
    absl::flat_hash_map<int, int> counts;
    for (const InputSlot& read : reads) ++counts[read.slot];
    for (InputSlot& read : reads) {
      if (is_kept_[read.slot]) continue;
      is_kept_[read.slot] = true;
      read.is_spare = counts[read.slot] == 1;
      last.push_back(read.slot);
    }
    return last;
  }

  void PlanReleases() {
    std::ranges::copy(FindLastReads(program_.results), std::back_inserter(program_.final_releases));
    for (Instruction& instruction : std::views::reverse(program_.instructions)) {
      instruction.releases = FindLastReads(instruction.inputs);
    }
    for (Instruction& instruction : program_.instructions) {
      for (int i = 0; i < std::ssize(instruction.node->outputs); ++i) {
        const int slot = instruction.first_output + i;
        if (!is_kept_[slot]) instruction.releases.push_back(slot);
      }
    }
  }

  const Body& body_;
  const Schedule schedule_;
  Program& program_;
  std::vector<int> first_slot_;
  std::vector<bool> is_kept_;  // Going backwards: whether something later needs the slot.
};

}  // namespace

absl::Status Emit(const Body& body, absl::FunctionRef<KernelOr(const Operation&)> make_kernel,
                  Program& program) {
  ASSIGN_OR_RETURN(Schedule schedule, MakeSchedule(body));
  return Emitter(body, std::move(schedule), program).Emit(make_kernel);
}

}  // namespace graphtap
