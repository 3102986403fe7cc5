#include "runtime/taps/numerics_reporter.h"

#include "base/status.h"
#include "runtime/cpu/statistics.h"
#include "runtime/device/host_call.h"
#include "runtime/graph/names.h"
#include "runtime/kernels/cast.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Returns the op that an input's numbers come from, going back through ops that only move them.
const Operation& TraceBack(const Body& body, const Operation& reader, size_t input) {
  const Operation* op = &body[reader.inputs[input].node];
  const auto is_inexact = [&](TensorId id) {
    return IsInexact(body[id.node].outputs[id.output].dtype);
  };
  while (op->runs() && OnlyMoves(*op) && op->flow == Flow::kNone &&
         std::ranges::count_if(op->inputs, is_inexact) == 1) {
    op = &body[std::ranges::find_if(op->inputs, is_inexact)->node];
  }
  return *op;
}

// Returns `name` without the scopes that it shares with `other`.
absl::string_view Relative(absl::string_view name, absl::string_view other) {
  const size_t shared = std::ranges::mismatch(name, other).in1 - name.begin();
  return name.substr(name.substr(0, shared).rfind('/') + 1);
}

Tensor WithOnesForInfinities(const Tensor& tensor) {
  if (!IsOneOf(kFloatTypes, tensor.dtype()) || IsAllFinite(tensor, 1)) return tensor;
  Tensor copy = Cloned(tensor).value_or(Tensor());
  Dispatch(kFloatTypes, copy.dtype(), [&]<typename T>() {
    for (T& value : copy.mutable_values<T>()) value = std::isinf(Widen(value)) ? T(1) : value;
  });
  return copy.has_value() ? copy : tensor;
}

}  // namespace

struct NumericsReporter::Text {
  void Add(absl::string_view label, const Statistics& statistics) {
    absl::StrAppend(&whole, label, statistics.ToString());
    absl::StrAppend(&without_values, label, statistics.nans, " NaN, ", statistics.infinities,
                    " Inf");
  }

  std::string whole;
  std::string without_values;
};

bool IsInexact(DType dtype) { return IsOneOf(kFloatTypes + kComplexTypes, dtype); }

bool OnlyMoves(const Operation& op) {
  return op.Has(&OpDef::only_moves_elements) || op.flow != Flow::kNone || op.role == Role::kCopy;
}

absl::Status NumericsReporter::ReportIfAtFault(std::span<const Tensor> inputs,
                                               std::span<const Tensor> made, Step& step) const {
  if (step.numerics().has_blamed) return absl::OkStatus();
  Statistics result;
  for (const Tensor& tensor : made) result.Merge(Statistics::Of(tensor));
  if (result.nonfinite() == 0) return absl::OkStatus();
  const Inputs described = Describe(inputs);
  bool was_given_infinity = false;
  for (size_t i = 0; i < described.size(); ++i) {
    const Statistics& given = described[i].statistics;
    if (given.nans > 0) return BlameSource(i, given, step);
    was_given_infinity |= given.infinities > 0;
  }
  // No op of this step made that infinity, so it is there on purpose, as in a mask.
  if (was_given_infinity && result.nans == 0 && !updates_ && !OverflowsUnmasked(inputs, step))
    return absl::OkStatus();
  Text text;
  text.Add(absl::StrCat(op_.op, " made ", result.nans > 0 ? "NaN" : "Inf", "; ",
                        updates_ ? "variable: " : "output: "),
           result);
  for (const auto& [name, dtype, shape, statistics] : described) {
    if (!IsInexact(dtype)) continue;
    text.Add(absl::StrCat("; input '", Relative(name, op_.name), "' (", DTypeName(dtype), " ",
                          ShapeText(shape), "): "),
             statistics);
  }
  return NotifyListeners(op_, described, text, step);
}

NumericsReporter::Inputs NumericsReporter::Describe(std::span<const Tensor> inputs) const {
  Inputs described;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const absl::string_view name = body_[op_.inputs[i].node].output_name();
    described.push_back(
        {TensorName(name.substr(0, name.find("/subscription")), op_.inputs[i].output),
         inputs[i].dtype(), inputs[i].shape(), Statistics::Of(inputs[i])});
  }
  return described;
}

// No op of this step made the NaN, or that one would have been blamed.
absl::Status NumericsReporter::BlameSource(size_t input, const Statistics& given,
                                           Step& step) const {
  const Operation* source = &TraceBack(body_, op_, input);
  const Variable* const variable =
      source->inputs.empty() ? nullptr : VariableAt(body_, source->inputs[0]);
  const auto& [main, feeds, has_blamed] = step.numerics();
  const auto fed =
      std::ranges::find_if(feeds, [](const Tensor& feed) { return Statistics::Of(feed).nans > 0; });
  const bool is_traced =
      variable != nullptr || source->is_constant() || (source->is_parameter && &body_ == main);
  if (!is_traced && fed != feeds.end()) source = &(*main)[static_cast<int>(fed - feeds.begin())];
  const absl::string_view name = variable != nullptr ? variable->name : source->output_name();
  Text text;
  text.Add(
      absl::StrCat("'", name, "' already held NaN when ", op_.op, " '", op_.name, "' read it: "),
      given);
  return NotifyListeners(*source, {}, text, step);
}

// Only the CPU's kernels can be given other tensors than their step's.
bool NumericsReporter::OverflowsUnmasked(std::span<const Tensor> inputs, Step& step) const {
  if (!op_.op_def->is_pure || step.device() != nullptr) return false;
  std::vector<Tensor> unmasked(inputs.size());
  std::ranges::transform(inputs, unmasked.begin(), WithOnesForInfinities);
  const auto made = gpu::CallKernel(kernel_, op_, std::move(unmasked), step);
  return made.ok() && std::ranges::any_of(*made, [](const Tensor& tensor) {
           return IsOneOf(kFloatTypes, tensor.dtype()) && Statistics::Of(tensor).infinities > 0;
         });
}

absl::Status NumericsReporter::NotifyListeners(const Operation& culprit, const Inputs& inputs,
                                               const Text& text, Step& step) const {
  step.numerics().has_blamed = true;
  for (Listener* const listener : step.listeners())
    listener->OnNumerics(
        {culprit.name, culprit.op, text.whole, inputs, fails_, text.without_values});
  return fails_ ? absl::InvalidArgumentError(text.whole) : absl::OkStatus();
}

}  // namespace graphtap
