#include "runtime/taps/numerics_origin.h"

#include "base/status.h"
#include "runtime/cpu/statistics.h"
#include "runtime/device/device_context.h"
#include "runtime/device/host_call.h"
#include "runtime/graph/names.h"
#include "runtime/graph/origin.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Returns the op that a tensor's numbers come from, going back through ops that only move them.
const Operation& TraceBack(const Body& body, TensorId tensor) {
  const Operation* op = &body[tensor.node];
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

Tensor WithOnesForNonFinite(const Tensor& tensor) {
  if (!IsOneOf(kFloatTypes, tensor.dtype()) || IsAllFinite(tensor, 1)) return tensor;
  Tensor copy = Cloned(tensor).value_or(Tensor());
  Dispatch(kFloatTypes, copy.dtype(), [&]<typename T>() {
    for (T& value : copy.mutable_values<T>()) value = std::isfinite(Widen(value)) ? value : T(1);
  });
  return copy.has_value() ? copy : tensor;
}

void AddText(absl::string_view label, const Statistics& statistics, Finding& finding) {
  absl::StrAppend(&finding.text, label, statistics.ToString());
  absl::StrAppend(&finding.text_without_values, label, statistics.nans, " NaN, ",
                  statistics.infinities, " Inf");
}

}  // namespace

bool IsInexact(DType dtype) { return IsOneOf(kFloatTypes + kComplexTypes, dtype); }

bool OnlyMoves(const Operation& op) {
  return op.Has(&OpDef::only_moves_elements) || op.flow != Flow::kNone || op.role == Role::kCopy;
}

absl::StatusOr<Tensor> OnHost(const Tensor& tensor, const Node& reader, const Step& step) {
  if (!tensor.on_device()) return tensor;
  return gpu::DeviceContext::Of(step).Download(tensor, &reader);
}

Finding FindHeldNan(const Body& body, TensorId id, absl::string_view name,
                    absl::string_view occasion, const Statistics& given,
                    const NumericsTrail& trail) {
  const Operation* source = &TraceBack(body, id);
  const Variable* const variable =
      source->inputs.empty() ? nullptr : VariableAt(body, source->inputs[0]);
  const bool is_traced = variable != nullptr || source->is_constant() ||
                         (source->is_parameter && &body == &trail.main());
  const auto name_of = [](const Operation& op) {
    return op.origin.name.empty() ? op.output_name() : op.origin.name;
  };
  // A fed NaN has no mark, so it could be from any feed that holds one.
  std::string others;
  bool is_fed = false;
  for (int k = 0; !is_traced && k < std::ssize(trail.feeds()); ++k) {
    if (Statistics::Of(trail.feeds()[k]).nans == 0) continue;
    if (std::exchange(is_fed, true)) {
      absl::StrAppend(&others, " or '", name_of(trail.main()[k]), "'");
    } else {
      source = &trail.main()[k];
    }
  }
  if (!source->is_constant() || name.empty()) name = name_of(*source);
  Finding finding{.failing = source,
                  .node = std::string(source->shown_name()),
                  .op = std::string(source->shown_op())};
  AddText(absl::StrCat("'", variable != nullptr ? absl::string_view(variable->name) : name, "'",
                       others, " already held NaN when ", occasion, ": "),
          given, finding);
  return finding;
}

absl::StatusOr<OriginFinder::Found> OriginFinder::Find(std::span<const Tensor> inputs, int output,
                                                       const Statistics& result, Step& step) const {
  NumericsTrail& trail = *step.numerics();
  Inputs described(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    described[i] = {"", inputs[i].dtype(), inputs[i].shape()};
    ASSIGN_OR_RETURN(const Tensor input, OnHost(inputs[i], op_, step));
    described[i].statistics = Statistics::Of(input);
  }
  // A NaN is explained by a NaN if the op was given one, and otherwise by an infinity.
  const bool follows_nan = result.nans > 0 && std::ranges::any_of(described, [](const auto& input) {
                             return input.statistics.nans > 0;
                           });
  std::vector<std::pair<int64_t, size_t>> suspects;  // Each input comes after its finding's order.
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Statistics& given = described[i].statistics;
    const NumericsTrail::Mark* const mark = trail.Find(inputs[i]);
    if ((follows_nan ? given.nans : given.infinities) > 0)
      suspects.emplace_back(mark != nullptr ? mark->finding->order : INT64_MAX, i);
  }
  if (suspects.empty()) return BlameOp(described, result, trail);
  std::ranges::sort(suspects);
  // The op may absorb an infinity in one element and make a NaN of its own in another.
  std::optional<Statistics> by_itself;
  if (!follows_nan && !OnlyMoves(op_)) by_itself = RunWithOnly({}, inputs, output, step);
  if (by_itself && (result.nans > 0 ? by_itself->nans >= result.nans
                                    : by_itself->infinities >= result.infinities))
    return BlameOp(described, result, trail);
  // An op such as Select passes on the numbers of one input and drops those of another.
  const auto suffices = [&](const auto& suspect) {
    const std::optional<Statistics> alone = RunWithOnly(suspect.second, inputs, output, step);
    return alone && (result.nans > 0 ? alone->nans : alone->infinities) > 0;
  };
  const auto sufficient =
      suspects.size() > 1 ? std::ranges::find_if(suspects, suffices) : suspects.end();
  const size_t chosen = (sufficient != suspects.end() ? *sufficient : suspects[0]).second;
  if (const NumericsTrail::Mark* const mark = trail.Find(inputs[chosen])) return mark->finding;
  if (follows_nan) return BlameInput(chosen, described[chosen].statistics, trail);
  // No op of this step made that infinity, so it is there on purpose, as in a mask.
  if (OnlyMoves(op_)) return Found();
  if (result.nans == 0 && !updates_ && by_itself.value_or(Statistics()).infinities == 0)
    return Found();
  return BlameOp(described, result, trail);
}

absl::string_view OriginFinder::ModelsNameFor(size_t input) const {
  if (op_.message == nullptr) return "";
  const auto& names = AttrOrEmpty(*op_.message, kInputNamesAttr).list().s();
  if (std::cmp_less(input, names.size())) return names[static_cast<int>(input)];
  return "";
}

OriginFinder::Found OriginFinder::BlameInput(size_t input, const Statistics& given,
                                             NumericsTrail& trail) const {
  Finding finding =
      FindHeldNan(body_, op_.inputs[input], ModelsNameFor(input),
                  absl::StrCat(op_.shown_op(), " '", op_.shown_name(), "' read it"), given, trail);
  finding.failing = &op_;
  return trail.Keep(std::move(finding));
}

OriginFinder::Found OriginFinder::BlameOp(const Inputs& inputs, const Statistics& result,
                                          NumericsTrail& trail) const {
  Finding finding{.failing = &op_,
                  .node = std::string(op_.shown_name()),
                  .op = std::string(op_.shown_op()),
                  .was_computed = true};
  AddText(absl::StrCat(finding.op, " made ", result.nans > 0 ? "NaN" : "Inf", "; ",
                       updates_ ? "variable: " : "output: "),
          result, finding);
  const bool is_translated = !op_.origin.name.empty();
  for (size_t i = 0; i < inputs.size(); ++i) {
    NumericsEvent::Input input = inputs[i];
    const Operation& source = body_[op_.inputs[i].node];
    const absl::string_view name = source.output_name();
    input.name = is_translated
                     ? std::string(ModelsNameFor(i))
                     : TensorName(name.substr(0, name.find("/subscription")), op_.inputs[i].output);
    if (input.dtype == DType::kInvalid) input.dtype = op_.input_dtypes[i];
    // The importer's own constants and axes would mean nothing to the user.
    if (is_translated && input.name.empty() && (source.is_constant() || !IsInexact(input.dtype)))
      continue;
    const absl::string_view shown =
        is_translated ? absl::string_view(input.name) : Relative(input.name, op_.name);
    if (IsInexact(input.dtype)) {
      AddText(
          absl::StrCat(shown.empty() ? "; an inner value" : absl::StrCat("; input '", shown, "'"),
                       " (", DTypeName(input.dtype), " ", ShapeText(input.shape), "): "),
          input.statistics, finding);
    }
    finding.inputs.push_back(std::move(input));
  }
  return trail.Keep(std::move(finding));
}

// Runs the op again with ones for the NaNs and infinities of all inputs but `kept`. Only the CPU's
// kernels can be given other tensors than their step's.
std::optional<Statistics> OriginFinder::RunWithOnly(std::optional<size_t> kept,
                                                    std::span<const Tensor> inputs, int output,
                                                    Step& step) const {
  if (!op_.op_def->is_pure || step.device() != nullptr ||
      !std::ranges::all_of(inputs, &Tensor::has_value))
    return std::nullopt;
  std::vector<Tensor> cleaned(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    cleaned[i] = kept == i ? inputs[i] : WithOnesForNonFinite(inputs[i]);
  const auto made = gpu::CallKernel(kernel_, op_, std::move(cleaned), step);
  if (!made.ok()) return std::nullopt;
  return Statistics::Of((*made)[output]);
}

}  // namespace graphtap
