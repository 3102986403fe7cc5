#include "runtime/taps/numerics.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "runtime/cpu/statistics.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/device/ops/statistics.h"
#include "runtime/graph/node_types.h"
#include "runtime/kernels/lists/tensor_list.h"
#include "runtime/taps/numerics_origin.h"
#include "runtime/taps/tap_op.h"

namespace graphtap {
namespace {

using Link = NumericsTrail::Link;
using Tensors = std::vector<Tensor>;

// Says what an op can do with a NaN or an infinity.
struct NumericsRole {
  explicit NumericsRole(const Operation& op) {
    bool takes_object = false;
    for (size_t i = 0; i < op.inputs.size(); ++i)
      takes_object |= StorageType(op.input_dtypes[i]) == DType::kResource || TakesRef(op, i);
    const bool has_effect = !op.op_def->is_pure && !op.op_def->changes_nothing;
    uses_list = absl::StartsWith(op.op, "TensorArray") ||
                std::ranges::count(op.input_dtypes, DType::kVariant) > 0 ||
                std::ranges::count(op.outputs, DType::kVariant, &OutputType::dtype) > 0;
    computes =
        !takes_object && !OnlyMoves(op) && std::ranges::any_of(op.outputs, [](OutputType type) {
          return IsInexact(type.dtype) && !type.is_ref;
        });
    updates = takes_object && op.op_def->writes_variables && !OnlyMoves(op) &&
              std::ranges::any_of(op.input_dtypes, IsInexact);
    is_sink = op.op_def->logs || op.op == "StringFormat" || op.op == "CheckNumerics" ||
              absl::StrContains(op.op, "Summary") || IsRangeCheck(op) ||
              (takes_object && has_effect && !uses_list && op.flow == Flow::kNone);
    tests = op.op == "IsNan" || op.op == "IsInf" || op.op == "IsFinite" || op.op == "Equal" ||
            op.op == "NotEqual";
    // The Select with which the importer clamps a quantized value is not the model's own choice.
    selects = (op.op == "Select" || op.op == "SelectV2") && !absl::StartsWith(op.origin.op, "Q");
    joins_items = op.op == "TensorListStack" || op.op == "TensorListGather" ||
                  op.op == "TensorListConcatV2" || op.op == "_ConcatFromSequence";
    keeps_item = op.op == "TensorListPushBack" || op.op == "TensorListSetItem";
  }

  bool computes;     // It can make one in an output.
  bool updates;      // It can make one in a variable.
  bool is_sink;      // One that it is given has got somewhere.
  bool uses_list;    // It can put one into a list, or take one out.
  bool tests;        // Models use it to look for one.
  bool selects;      // Models use it to replace one.
  bool joins_items;  // It copies the items of a list into one tensor.
  bool keeps_item;   // It puts its input itself into a list, and not a copy.
};

// A list is left out, because it would be copied at each change if it were held here too.
Tensor UnlessHandle(const Tensor& tensor) {
  return tensor.has_value() && StorageType(tensor.dtype()) != DType::kResource ? tensor : Tensor();
}

bool IsFiniteHere(const Tensor& tensor, const Step& step) {
  return tensor.on_device() || !IsInexact(tensor.dtype()) || IsAllFinite(tensor, step.threads());
}

// Returns the items of the list that an op reads. They keep their marks.
Tensors ItemsRead(const KernelContext& context) {
  Tensors items;
  const TensorList* const list = context.input_object<TensorList>(0).value_or(nullptr);
  for (int64_t i = 0; list != nullptr && i < list->size(); ++i) items.push_back((*list)[i]);
  return items;
}

class NumericsCheckKernel final : public Kernel {
 public:
  NumericsCheckKernel(std::unique_ptr<Kernel> kernel, const Body& body, const Operation& op,
                      const Program* unfused, NumericsCheck check)
      : kernel_(std::move(kernel)),
        op_(op),
        role_(op),
        origins_(body, op, *kernel_, role_.updates),
        unfused_(unfused),
        fails_(check == NumericsCheck::kFail) {}

  absl::Status Compute(KernelContext& context) const override {
    Step& step = context.step();
    const NumericsTrail& trail = *step.numerics();
    const bool is_idle = !role_.computes && !role_.is_sink && step.device() == nullptr;
    if (trail.has_reported() || (is_idle && trail.is_empty())) return kernel_->Compute(context);
    Tensors inputs(context.input_count());
    for (int i = 0; i < context.input_count(); ++i) inputs[i] = UnlessHandle(context.input(i));
    // This comes first, so that a step that fails has not yet spoilt the variable.
    if (role_.is_sink)
      RETURN_IF_ERROR(InTurn(&NumericsCheckKernel::CheckSink, inputs, Exposed(inputs), step));

    // A variable is too large to scan each time. The CPU's floating-point flags say when to.
    std::optional<ThreadGroup::FloatExceptionWatch> watch;
    if (role_.updates) watch.emplace();
    absl::Status status = kernel_->Compute(context);
    const bool has_raised = watch && watch->has_seen_exception();
    watch.reset();
    if (absl::IsInvalidArgument(status))
      RETURN_IF_ERROR(InTurn(&NumericsCheckKernel::ExplainFailure, inputs, {}, step));
    if (!status.ok()) return status;

    if (role_.updates) {
      // An infinity that is only handed on raises no flag.
      const bool must_scan = has_raised || !std::ranges::all_of(inputs, [&](const Tensor& input) {
                               return IsFiniteHere(input, step);
                             });
      return InTurn(&NumericsCheckKernel::CheckUpdate, inputs, ValuesToScan(context, must_scan),
                    step);
    }
    Tensors made(op_.outputs.size());
    for (int k = 0; k < std::ssize(made); ++k) made[k] = UnlessHandle(context.output(k));
    if (role_.joins_items) std::ranges::move(ItemsRead(context), std::back_inserter(inputs));
    return InTurn(&NumericsCheckKernel::Follow, inputs, std::move(made), step, role_.computes);
  }

 private:
  // `is_finite` says whether `tensors` are. It is true if they were not scanned.
  using Work = absl::Status (NumericsCheckKernel::*)(const Tensors& inputs, const Tensors& tensors,
                                                     bool is_finite, Step& step) const;

  // Does the work at once on the CPU. On a device it is put off, in order with the prints and
  // checks, until it is known whether the tensors there are finite.
  absl::Status InTurn(Work work, const Tensors& inputs, Tensors tensors, Step& step,
                      bool scans = true) const {
    const auto run = [this, work, scans, &step](const Tensors& given, const Tensors& seen,
                                                const Tensors& finite_flags) {
      if (step.numerics()->has_reported()) return absl::OkStatus();
      const auto is_finite_here = [&](const Tensor& tensor) { return IsFiniteHere(tensor, step); };
      const auto holds = [](const Tensor& flag) { return flag.values<bool>()[0]; };
      const bool is_finite = !scans || (std::ranges::all_of(finite_flags, holds) &&
                                        std::ranges::all_of(seen, is_finite_here));
      return (this->*work)(given, seen, is_finite, step);
    };
    if (step.device() == nullptr) return run(inputs, tensors, {});
    gpu::DeviceContext& device = gpu::DeviceContext::Of(step);
    Tensors flags;
    for (const Tensor& tensor : tensors) {
      if (!scans || !tensor.on_device() || tensor.size() == 0 || !IsInexact(tensor.dtype()))
        continue;
      const gpu::DeviceContext::OpScope scope(device, op_, /*on_side_stream=*/true);
      ASSIGN_OR_RETURN(flags.emplace_back(), gpu::FetchIsAllFinite(tensor, op_));
    }
    const bool can_fail = fails_ && role_.is_sink;
    return device.Submit({&op_, can_fail, std::bind_front(run, inputs, std::move(tensors), flags)},
                         /*may_wait=*/true);
  }

  // Returns the inputs that a sink shows or stores. Print only hands its first input on, and an
  // Assert that holds shows nothing.
  Tensors Exposed(Tensors inputs) const {
    if (op_.op == "Assert") return {};
    if (op_.op == "Print") inputs[0] = {};
    return inputs;
  }

  absl::Status CheckSink(const Tensors& inputs, const Tensors& exposed, bool is_finite,
                         Step& step) const {
    NumericsTrail& trail = *step.numerics();
    if (op_.op == "Assert") {
      if (trail.FindEarliest(inputs, Link::kTested) == nullptr) return absl::OkStatus();
      ASSIGN_OR_RETURN(const Tensor condition, OnHost(inputs[0], op_, step));
      if (condition.size() != 1 || condition.values<bool>()[0]) return absl::OkStatus();
      return ExplainFailure(inputs, {}, true, step);
    }
    const bool fails_by_itself = op_.op == "CheckNumerics";
    if (const NumericsTrail::Mark* const mark =
            trail.FindEarliest(exposed, op_.op == "_Tap" ? Link::kHolds : Link::kDecided))
      return trail.Report(*mark->finding, step, fails_by_itself);
    for (size_t i = 0; !is_finite && i < exposed.size(); ++i) {
      ASSIGN_OR_RETURN(const Tensor input, OnHost(exposed[i], op_, step));
      if (const Statistics given = Statistics::Of(input); given.nans > 0)
        return trail.Report(*origins_.BlameInput(i, given, trail), step, fails_by_itself);
    }
    return absl::OkStatus();
  }

  // An op that refuses its inputs is a check too, as when an index was cast from a NaN.
  absl::Status ExplainFailure(const Tensors& inputs, const Tensors& /*none*/, bool /*is_finite*/,
                              Step& step) const {
    NumericsTrail& trail = *step.numerics();
    const NumericsTrail::Mark* const mark = trail.FindEarliest(inputs, Link::kTested);
    if (mark == nullptr) return absl::OkStatus();
    return trail.Report(*mark->finding, step, /*is_step_failing=*/true);
  }

  // Halves are rounded in software, which raises no flag.
  static Tensors ValuesToScan(const KernelContext& context, bool must_scan) {
    Tensors values;
    for (int i = 0; i < context.input_count(); ++i) {
      if (context.input(i).dtype() != DType::kResource) continue;
      const absl::StatusOr<Variable*> variable = context.input_object<Variable>(i);
      if (!variable.ok()) continue;
      Variable* const updated = *variable;
      const MutexLock lock(updated->mutex);
      if (!updated->value.has_value()) {
        values.push_back(updated->device_value);
      } else if (must_scan || ElementBytes(updated->value.dtype()) == 2) {
        values.push_back(updated->value);
      }
    }
    return values;
  }

  absl::Status CheckUpdate(const Tensors& inputs, const Tensors& values, bool is_finite,
                           Step& step) const {
    if (is_finite) return absl::OkStatus();
    Statistics result;
    for (const Tensor& value : values) {
      ASSIGN_OR_RETURN(const Tensor here, OnHost(value, op_, step));
      if (IsInexact(here.dtype())) result.Merge(Statistics::Of(here));
    }
    ASSIGN_OR_RETURN(const auto finding, origins_.Find(inputs, 0, result, step));
    return finding != nullptr ? step.numerics()->Report(*finding, step) : absl::OkStatus();
  }

  // Marks the outputs that hold a NaN or an infinity, or that depend on one.
  absl::Status Follow(const Tensors& inputs, const Tensors& made, bool is_finite,
                      Step& step) const {
    NumericsTrail& trail = *step.numerics();
    const NumericsTrail::Mark* const held = trail.FindEarliest(inputs, Link::kHolds);
    if (role_.uses_list && !role_.keeps_item && !role_.joins_items && held != nullptr)
      trail.stored = held->finding;
    const bool may_hold =
        role_.computes ? !is_finite : held != nullptr || (role_.uses_list && trail.stored);
    for (int k = 0; k < std::ssize(made); ++k) {
      const void* const identity = IdentityOf(made[k]);
      if (identity == nullptr || trail.Find(made[k]) != nullptr ||
          std::ranges::count(inputs, identity, IdentityOf) > 0)
        continue;
      if (!IsInexact(made[k].dtype())) {
        MarkDependent(inputs, made[k], trail);
        continue;
      }
      if (may_hold) RETURN_IF_ERROR(MarkHolder(inputs, made[k], k, step));
      if (trail.Find(made[k]) == nullptr) MarkSpoilt(inputs, made[k], trail);
    }
    return absl::OkStatus();
  }

  // Returns the mark of a Select's condition if that looks for the number, to replace it.
  const NumericsTrail::Mark* FindReplacingTest(const Tensors& inputs,
                                               const NumericsTrail& trail) const {
    const NumericsTrail::Mark* const mark = role_.selects ? trail.Find(inputs[0]) : nullptr;
    return mark != nullptr && mark->link == Link::kTested ? mark : nullptr;
  }

  // Finite numbers are still wrong if they come from integers that a NaN has spoilt, as after
  // quantizing. Where(x > 0, x, 0) is a way to remove a NaN, so a Select's condition is left out.
  void MarkSpoilt(const Tensors& inputs, const Tensor& output, NumericsTrail& trail) const {
    if (trail.is_empty() || op_.op_def->ignores_elements ||
        FindReplacingTest(inputs, trail) != nullptr)
      return;
    for (const Tensor& input : std::span(inputs).subspan(role_.selects ? 1 : 0)) {
      const NumericsTrail::Mark* const mark = trail.Find(input);
      if (mark == nullptr || mark->link != Link::kDecided) continue;
      trail.Add({output, mark->finding, Link::kDecided});
      return;
    }
  }

  void MarkDependent(const Tensors& inputs, const Tensor& output, NumericsTrail& trail) const {
    if (op_.op_def->ignores_elements) return;
    const NumericsTrail::Mark* mark = FindReplacingTest(inputs, trail);
    if (mark == nullptr) mark = trail.FindEarliest(inputs, Link::kDecided);
    if (mark == nullptr) mark = trail.FindEarliest(inputs, Link::kTested);
    if (mark == nullptr) return;
    // A NaN that was fed may stand for a missing value, which the model then sorts or looks up.
    const bool is_spoilt = mark->has_nan && mark->finding->was_computed && !role_.tests;
    const Link from_number = is_spoilt ? Link::kDecided : Link::kTested;
    trail.Add({output, mark->finding, mark->link == Link::kHolds ? from_number : mark->link});
  }

  absl::Status MarkHolder(const Tensors& inputs, const Tensor& output, int index,
                          Step& step) const {
    NumericsTrail& trail = *step.numerics();
    ASSIGN_OR_RETURN(const Tensor here, OnHost(output, op_, step));
    const Statistics result = Statistics::Of(here, step.threads());
    if (result.nonfinite() == 0) return absl::OkStatus();
    std::shared_ptr<const Finding> finding;
    Tensor again;
    if (unfused_ != nullptr) {
      Tensors arguments = inputs;
      RETURN_IF_ERROR(step.Call(*unfused_, arguments, Step::Arguments::kTake, {&again, 1}));
    }
    if (role_.uses_list) {
      const NumericsTrail::Mark* const item = trail.FindEarliest(inputs, Link::kHolds);
      finding = item != nullptr ? item->finding : trail.stored;
    } else if (IsFiniteHere(again, step)) {
      ASSIGN_OR_RETURN(finding, origins_.Find(inputs, index, result, step));
    } else if (const NumericsTrail::Mark* const mark = trail.Find(again)) {
      finding = mark->finding;
    }
    if (finding != nullptr) trail.Add({output, finding, Link::kHolds, result.nans > 0});
    return absl::OkStatus();
  }

  const std::unique_ptr<Kernel> kernel_;
  const Operation& op_;
  const NumericsRole role_;
  const OriginFinder origins_;
  const Program* const unfused_;
  const bool fails_;
};

absl::Status CheckResults(std::span<const Tensor> results, NumericsTrail& trail, Step& step) {
  if (const NumericsTrail::Mark* const mark = trail.FindEarliest(results, Link::kDecided))
    return trail.Report(*mark->finding, step);
  for (size_t k = 0; k < results.size(); ++k) {
    if (IsFiniteHere(results[k], step)) continue;
    const Statistics given = Statistics::Of(results[k]);
    if (given.nans == 0) continue;
    return trail.Report(FindHeldNan(trail.main(), trail.main().results[k], "",
                                    "it went into an output", given, trail),
                        step);
  }
  return absl::OkStatus();
}

}  // namespace

std::unique_ptr<Kernel> WatchNumerics(std::unique_ptr<Kernel> kernel, const Body& body,
                                      const Operation& op, const Program* unfused,
                                      NumericsCheck check) {
  // A function's own ops are watched, and its arguments and results keep their marks.
  if (check == NumericsCheck::kOff || !op.callees.empty() || op.Has(&OpDef::forwards_inputs))
    return kernel;
  return std::make_unique<NumericsCheckKernel>(std::move(kernel), body, op, unfused, check);
}

absl::Status RunWithNumericsCheck(Step& step, NumericsCheck check, const Body& main,
                                  std::span<const Tensor> feeds, std::span<const Tensor> results,
                                  absl::FunctionRef<absl::Status()> run) {
  NumericsTrail trail(check, main, feeds);
  step.set_numerics(&trail);
  const absl::Status outcome = run();
  absl::Status status;
  if (step.device() != nullptr) {
    // What a device has put off needs the trail, and came before any op that failed.
    status = gpu::DeviceContext::Of(step).MakeReports();
    status.Update(gpu::DeviceContext::Of(step).Synchronize());
  }
  status.Update(outcome);
  if (status.ok() && !trail.has_reported()) status = CheckResults(results, trail, step);
  step.set_numerics(nullptr);
  return status;
}

}  // namespace graphtap
