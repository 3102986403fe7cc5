#include "runtime/plan/step.h"

#include <ctime>

#include <absl/container/fixed_array.h>

#include "base/status.h"
#include "graphtap/base/clock.h"
#include "runtime/graph/origin.h"

namespace graphtap {
namespace {

// The ONNX importer gives its nodes inputs that would mean nothing to the model's author.
bool IsModelsOwnInput(const Node& node, int input) {
  if (node.origin.name.empty() || node.message == nullptr) return true;
  const auto& names = AttrOrEmpty(*node.message, kInputNamesAttr).list().s();
  return input < names.size() && !names[input].empty();
}

// Good to a few milliseconds, and cheap enough to read between ops.
int64_t CoarseNanos() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

std::span<Listener* const> OrConsole(std::span<Listener* const> listeners) {
  static Listener* const kConsole = &ConsoleListener();
  return listeners.empty() ? std::span(&kConsole, 1) : listeners;
}

void Release(std::span<const int> released, Tensor* slots) {
  for (const int slot : released) slots[slot].Reset();
}

}  // namespace

Step::Step(const RunOptions& options, int threads, FrameCache& frames, StepDevice* device)
    : options_(options),
      listeners_(OrConsole(options.listeners)),
      threads_(threads),
      frames_(frames),
      device_(device) {
  constexpr absl::Duration kLongest = absl::Hours(24 * 365 * 100);  // Fits the clock.
  if (options.timeout < kLongest) {
    deadline_nanos_ =
        std::max<int64_t>(CoarseNanos() + absl::ToInt64Nanoseconds(options.timeout), 1);
  }
}

absl::Status Step::CheckNotStopped() const {
  const auto is_set = [](const std::atomic<bool>* flag) {
    return flag != nullptr && flag->load(std::memory_order_relaxed);
  };
  if (is_set(options_.cancelled) || is_set(options_.abandoned))
    return absl::CancelledError("the step was cancelled");
  if (deadline_nanos_ != 0 && CoarseNanos() >= deadline_nanos_) {
    return absl::DeadlineExceededError("the step took longer than " +
                                       absl::FormatDuration(options_.timeout));
  }
  return device_ == nullptr ? absl::OkStatus() : device_->Poll();
}

absl::Status Step::Call(const Program& program, std::span<Tensor> arguments, Arguments use,
                        std::span<Tensor> results) {
  if (depth_ == kMaxCallDepth) {
    return absl::ResourceExhaustedError(
        absl::StrCat("functions call each other over ", kMaxCallDepth, " deep"));
  }
  std::vector<std::vector<Tensor>>& idle = frames_[program.index];
  if (idle.empty()) idle.push_back(program.slots);
  std::vector<Tensor> frame = std::move(idle.back());
  idle.pop_back();
  Tensor* const slots = frame.data();
  for (size_t i = 0; i < arguments.size(); ++i) {
    const int slot = program.parameters[i];
    if (slot == Program::kUnused) continue;
    slots[slot] = use == Arguments::kTake ? std::move(arguments[i]) : arguments[i];
  }

  ++depth_;
  absl::Status status = program.run_conditions.empty() ? RunInOrder(program, slots)
                                                       : RunConditionally(program, slots);
  --depth_;
  if (!status.ok()) return status;  // The frame is in no state to be used again.

  for (size_t i = 0; i < results.size(); ++i) {
    const auto [slot, is_spare] = program.results[i];
    if (!slots[slot].has_value()) {
      return InvalidArgument("'", program.result_names[i],
                             "' has no value: it is on a branch that was not taken");
    }
    results[i] = is_spare ? std::move(slots[slot]) : slots[slot];
  }
  Release(program.final_releases, slots);
  idle.push_back(std::move(frame));
  return status;
}

absl::Status Step::RunInOrder(const Program& program, Tensor* slots) {
  for (const Instruction& instruction : program.instructions) {
    RETURN_IF_ERROR(Execute(instruction, slots));
    Release(instruction.releases, slots);
  }
  return absl::OkStatus();
}

absl::Status Step::RunConditionally(const Program& program, Tensor* slots) {
  absl::FixedArray<bool, 1024> ran(program.instructions.size(), false);
  const auto is_live = [&](int slot) { return slots[slot].has_value(); };
  for (size_t at = 0; at < ran.size();) {
    const Instruction& instruction = program.instructions[at];
    const RunCondition& condition = program.run_conditions[at];
    if (condition.runs == RunCondition::Runs::kIfAllLive) {
      ran[at] = std::ranges::all_of(instruction.inputs, is_live, &InputSlot::slot) &&
                std::ranges::all_of(condition.controls, [&](int control) { return ran[control]; });
    } else {
      ran[at] = condition.runs == RunCondition::Runs::kAlways ||
                std::ranges::any_of(instruction.inputs, is_live, &InputSlot::slot);
    }
    if (ran[at]) RETURN_IF_ERROR(Execute(instruction, slots));
    Release(instruction.releases, slots);
    ++at;
    for (const RunCondition::Loop& loop : condition.loops) {
      if (std::ranges::any_of(loop.back_edges, is_live)) {
        RETURN_IF_ERROR(Blame(*instruction.node, CheckNotStopped()));
        at = loop.begin;
        break;
      }
      Release(loop.invariants, slots);
    }
  }
  return absl::OkStatus();
}

inline absl::Status Step::Execute(const Instruction& instruction, Tensor* slots) try {
  constexpr uint32_t kOpsBetweenChecks = 8;
  if (++executed_ % kOpsBetweenChecks == 0)
    RETURN_IF_ERROR(Blame(*instruction.node, CheckNotStopped()));
  KernelContext context(*instruction.node, slots, instruction.inputs,
                        slots + instruction.first_output, *this);
  absl::Status status = options_.profiler == nullptr ? instruction.kernel->Compute(context)
                                                     : ComputeTimed(instruction, context);
  if (!status.ok()) return Blame(*instruction.node, status, &context);
  return status;
} catch (const std::bad_alloc&) {
  return Blame(*instruction.node, absl::ResourceExhaustedError("out of memory"));
}

absl::Status Step::ComputeTimed(const Instruction& instruction, KernelContext& context) {
  const absl::Duration outer = std::exchange(time_in_calls_, absl::ZeroDuration());
  const absl::Duration start = SystemClock().Elapsed();
  absl::Status status = instruction.kernel->Compute(context);
  const absl::Duration time = SystemClock().Elapsed() - start;
  options_.profiler->OnOp(*instruction.node, time - time_in_calls_);
  options_.profiler->OnSpan(*instruction.node, {Span::Kind::kHost, start, time});
  time_in_calls_ = outer + (SystemClock().Elapsed() - start);
  return status;
}

absl::Status Step::RunLate(const Node& node, absl::FunctionRef<absl::Status()> work) {
  const bool was_blamed = std::exchange(is_blamed_, false);
  absl::Status status = Blame(node, work());
  is_blamed_ |= was_blamed;
  return status;
}

absl::Status Step::Blame(const Node& node, const absl::Status& status,
                         const KernelContext* context) {
  if (status.ok() || is_blamed_) return status;
  is_blamed_ = true;
  const std::string site =
      context != nullptr ? DescribeSite(*context) : absl::StrCat("op ", node.shown_op());
  const bool has_string_input = std::ranges::count(node.input_dtypes, DType::kString) > 0;
  for (Listener* const listener : listeners_)
    listener->OnError({node.shown_name(), site, status.message(), has_string_input});
  return node.Blame(status);
}

std::string DescribeSite(const KernelContext& context) {
  constexpr int kMaxInputsShown = 16;
  std::string inputs;
  bool is_on_device = false;
  for (int i = 0; i < std::min(context.input_count(), kMaxInputsShown); ++i) {
    const Tensor& input = context.input(i);
    is_on_device |= input.on_device();
    if (!IsModelsOwnInput(context.node(), i)) continue;
    absl::StrAppend(&inputs, inputs.empty() ? ", with inputs " : ", ",
                    DTypeName(context.node().input_dtypes[i]), " ", ShapeText(input.shape()));
  }
  return absl::StrCat("op ", context.node().shown_op(), " on ", is_on_device ? "gpu" : "cpu",
                      inputs, context.input_count() > kMaxInputsShown ? ", ..." : "");
}

}  // namespace graphtap
