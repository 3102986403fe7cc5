#include "runtime/device/testing/kernel_check.h"

#include "base/status.h"
#include "graphtap/runtime/graph_builder.h"
#include "graphtap/runtime/session.h"
#include "runtime/device/mismatch.h"
#include "runtime/kernels/cast.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/device_storage.h"

namespace graphtap::gpu {
namespace {

using Tensors = std::vector<Tensor>;

// The larger cases are there for their shapes, and would only take long with other values.
constexpr int64_t kMaxElementsToVary = 20'000;

// A case as a graph. Its inputs are fed, so that nothing is folded.
class CaseGraph {
 public:
  static absl::StatusOr<CaseGraph> Build(const KernelCase& kernel_case, DType dtype) {
    CaseGraph made;
    GraphBuilder builder;
    const OpDef& op = *BuiltInRegistry().FindOp(kernel_case.op);
    NodeSpec node{"n", op.name, {}, kernel_case.attrs};
    for (const Tensor& input : kernel_case.inputs) {
      const DType type = input.dtype() == DType::kFloat ? dtype : input.dtype();
      const std::string fed = builder.Placeholder(absl::StrCat("in", node.inputs.size()), type);
      made.step.feeds.push_back(fed);
      node.inputs.push_back(std::ssize(node.inputs) < kernel_case.variables
                                ? made.AddVariable(builder, fed, type, op.inputs[0].types.is_ref)
                                : Computed(builder, fed, type));
    }
    if (kernel_case.variables > 0 && op.attrs.contains("dtype")) node.attrs["dtype"] = dtype;
    made.step.targets = {builder.Add(node)};
    ASSIGN_OR_RETURN(made.graph, builder.Build());
    for (size_t i = 0; i < made.graph->nodes().back().outputs.size(); ++i)
      made.step.fetches.push_back(absl::StrCat("n:", i));
    if (op.name != "ReadVariableOp") return made;
    made.step.fetches = {builder.Add({"neg", "Neg", {"n"}})};  // It is read where its reader is.
    ASSIGN_OR_RETURN(made.graph, builder.Build());
    return made;
  }

  std::shared_ptr<const Graph> graph;
  StepSpec step;
  std::vector<std::string> init;

 private:
  // Bools and assigned values go to the device only if they come from there.
  static std::string Computed(GraphBuilder& builder, const std::string& fed, DType dtype) {
    if (!FitsDevice(dtype)) return fed;
    builder.Add({fed + "/wide", "Cast", {fed}, {{"DstT", DType::kFloat}}});
    return builder.Add({fed + "/back", "Cast", {fed + "/wide"}, {{"DstT", dtype}}});
  }

  std::string AddVariable(GraphBuilder& builder, const std::string& fed, DType dtype, bool is_ref) {
    std::string name = builder.Add({fed + "/v",
                                    is_ref ? "VariableV2" : "VarHandleOp",
                                    {},
                                    {{"dtype", dtype}, {"shape", PartialShape()}}});
    init.push_back(
        builder.Add({fed + "/init", is_ref ? "Assign" : "AssignVariableOp", {name, fed}}));
    return name;
  }
};

absl::StatusOr<Tensors> WithFloatsAs(Tensors tensors, DType from, DType to) {
  for (Tensor& tensor : tensors) {
    if (tensor.dtype() != from) continue;
    ASSIGN_OR_RETURN(tensor, CastTo(tensor, to));
  }
  return tensors;
}

// A case, ready to run on one device.
class CaseRunner {
 public:
  absl::Status Prepare(const KernelCase& kernel_case, DType dtype, Device device) {
    dtype_ = dtype;
    ASSIGN_OR_RETURN(const CaseGraph made, CaseGraph::Build(kernel_case, dtype));
    session_.emplace(made.graph, SessionOptions{.device = device,
                                                .disabled_passes = {Pass::kFreeze, Pass::kFold}});
    if (!made.init.empty()) {
      ASSIGN_OR_RETURN(init_, session_->Prepare({made.step.feeds, {}, made.init}));
    }
    ASSIGN_OR_RETURN(step_, session_->Prepare(made.step));
    return absl::OkStatus();
  }

  // Returns the outputs, and then the variables.
  absl::StatusOr<Tensors> Run(const Tensors& inputs, Profiler* profiler = nullptr) const {
    ASSIGN_OR_RETURN(const Tensors feeds, WithFloatsAs(inputs, DType::kFloat, dtype_));
    if (init_ != nullptr) RETURN_IF_ERROR(init_->Run(feeds).status());
    ASSIGN_OR_RETURN(Tensors results, step_->RunWith(feeds, {.profiler = profiler}));
    for (const auto& [name, value] : session_->SnapshotVariables()) {
      if (!value.has_value()) return absl::InternalError("the GPU did not give a variable back");
      results.push_back(value);
    }
    return results;
  }

 private:
  DType dtype_ = DType::kFloat;
  std::optional<Session> session_;
  std::unique_ptr<Plan> init_;
  std::unique_ptr<Plan> step_;
};

// Notes whether the op ran on the device, so that the CPU is not compared with itself.
class DeviceUseProfiler final : public Profiler {
 public:
  explicit DeviceUseProfiler(absl::string_view op)
      : op_(op), has_run_(op == "Assign" || op == "AssignVariableOp" || op == "ReadVariableOp") {}

  void OnOp(const Node& /*node*/, absl::Duration /*time*/) override {}
  void OnSpan(const Node& node, const Span& span) override {
    has_run_ |= span.kind == Span::Kind::kGpu && node.op == op_;
    has_left_ |= span.kind == Span::Kind::kCopyToHost && node.op == op_;
  }

  absl::Status flag() const {
    return has_run_ && !has_left_ ? absl::OkStatus()
                                  : absl::InternalError("the op did not run on the GPU");
  }

 private:
  const absl::string_view op_;
  bool has_run_;  // This starts true for the three ops that only hand memory on.
  bool has_left_ = false;
};

class KernelCheck {
 public:
  KernelCheck(const KernelCase& kernel_case, DType dtype) : case_(kernel_case), dtype_(dtype) {}

  absl::Status Run() {
    // As in TensorFlow, a long mean of halves overflows on the CPU and not on a GPU.
    const DType on_cpu = case_.op == "Mean" ? DType::kFloat : dtype_;
    RETURN_IF_ERROR(cpu_.Prepare(case_, on_cpu, Device::kCpu));
    RETURN_IF_ERROR(gpu_.Prepare(case_, dtype_, Device::kGpu));
    DeviceUseProfiler device_use(case_.op);
    RETURN_IF_ERROR(Compare(case_.inputs, &device_use));
    RETURN_IF_ERROR(device_use.flag());
    // Commands are started one by one the first time, and then as a captured graph.
    for (int step = 0; step < 2; ++step) RETURN_IF_ERROR(Compare(case_.inputs));
    if (case_.inputs[0].size() > kMaxElementsToVary) return absl::OkStatus();
    for (size_t i = 0; i < case_.inputs.size(); ++i) {
      if (!MayVary(i)) continue;
      for (const float value : {NAN, INFINITY, -INFINITY})
        RETURN_IF_ERROR(CompareWith(i, value, /*everywhere=*/false));
      RETURN_IF_ERROR(CompareWith(i, -INFINITY, /*everywhere=*/true));  // As a mask has it.
    }
    return absl::OkStatus();
  }

 private:
  bool MayVary(size_t input) const {
    // Frameworks differ in whether padding is multiplied by the weights, which matters only if
    // those are not finite.
    const auto padding = case_.attrs.find("padding");
    const bool pads =
        padding != case_.attrs.end() && std::get<std::string>(padding->second) != "VALID";
    const Tensor& tensor = case_.inputs[input];
    return tensor.dtype() == DType::kFloat && tensor.size() > 0 && !(pads && input == 1);
  }

  absl::Status CompareWith(size_t input, float value, bool everywhere) const {
    Tensors inputs = case_.inputs;
    ASSIGN_OR_RETURN(inputs[input], Cloned(inputs[input]));
    const std::span<float> values = inputs[input].mutable_values<float>();
    std::ranges::fill(everywhere ? values : values.subspan(values.size() / 3, 1), value);
    return Within(absl::StrCat("with ", value, everywhere ? " all over" : " in", " input ", input),
                  Compare(inputs));
  }

  absl::Status Compare(const Tensors& inputs, Profiler* profiler = nullptr) const {
    ASSIGN_OR_RETURN(Tensors wanted, Within("on the CPU", cpu_.Run(inputs)));
    if (case_.op == "Mean") {
      ASSIGN_OR_RETURN(wanted, WithFloatsAs(std::move(wanted), DType::kFloat, dtype_));
    }
    ASSIGN_OR_RETURN(const Tensors got, gpu_.Run(inputs, profiler));
    const double tolerance = dtype_ == DType::kHalf ? 1e-2 : 1e-4;
    for (size_t i = 0; i < wanted.size(); ++i) {
      ASSIGN_OR_RETURN(const std::string mismatch,
                       DescribeMismatch(wanted[i], got.at(i), {tolerance, tolerance}));
      if (!mismatch.empty()) return absl::InternalError(absl::StrCat("result ", i, ": ", mismatch));
    }
    return absl::OkStatus();
  }

  const KernelCase& case_;
  const DType dtype_;
  CaseRunner cpu_;
  CaseRunner gpu_;
};

}  // namespace

std::string DescribeCase(const KernelCase& kernel_case, DType dtype) {
  std::string text = kernel_case.op;
  if (const auto fused = kernel_case.attrs.find("fused_ops"); fused != kernel_case.attrs.end()) {
    for (const std::string& op : std::get<std::vector<std::string>>(fused->second))
      absl::StrAppend(&text, "+", op);
  }
  absl::StrAppend(&text, " ", DTypeName(dtype));
  for (const Tensor& input : kernel_case.inputs)
    absl::StrAppend(&text, " ", ShapeText(input.shape()));
  return text;
}

absl::Status CheckKernel(const KernelCase& kernel_case, DType dtype) {
  return KernelCheck(kernel_case, dtype).Run();
}

}  // namespace graphtap::gpu
