// Every device kernel against the CPU's.

#include "runtime/device/ops/table.h"
#include "tests/device/device_fixture.h"
#include "tests/device/kernel_cases.h"

namespace graphtap {
namespace {

// A case as a graph. Its inputs are fed, so that nothing is folded.
class CaseGraph {
 public:
  CaseGraph(const KernelCase& kernel_case, DType dtype) : dtype_(dtype) {
    const OpDef& op = *BuiltInRegistry().FindOp(kernel_case.op);
    NodeSpec node{"n", op.name, {}, kernel_case.attrs};
    for (const Tensor& input : kernel_case.inputs) {
      const bool is_variable = std::ssize(node.inputs) < kernel_case.variables;
      const std::string fed = Feed(input);
      node.inputs.push_back(is_variable ? AddVariable(fed, op.inputs[0].types.is_ref)
                                        : Computed(fed));
    }
    if (kernel_case.variables > 0 && op.attrs.contains("dtype")) node.attrs["dtype"] = dtype;
    builder_.Add(node);
    const size_t outputs = Must(builder_.Build())->nodes().back().outputs.size();
    for (size_t i = 0; i < outputs; ++i) {
      const std::string output = absl::StrCat("n:", i);
      // A variable is read where its reader is.
      step_.fetches.push_back(op.name == "ReadVariableOp" ? builder_.Add({"neg", "Neg", {output}})
                                                          : output);
    }
    step_.targets = {"n"};
  }

  // The outputs and then the variables, after a timed step and then enough for a replay.
  std::vector<Tensor> Run(Device device, DeviceWork& work) const {
    Session session(Must(builder_.Build()), {.device = device, .disabled_passes = {Pass::kFreeze}});
    Must(Must(session.Prepare({step_.feeds, {}, init_}))->Run(feeds_));
    const auto plan = Must(session.Prepare(step_));
    Must(plan->RunWith(feeds_, {.profiler = &work}));
    Must(plan->Run(feeds_));
    Must(plan->Run(feeds_));
    std::vector<Tensor> results = Must(plan->Run(feeds_));
    for (const auto& [name, value] : session.SnapshotVariables()) results.push_back(value);
    return results;
  }

 private:
  std::string Feed(const Tensor& input) {
    feeds_.push_back(input.dtype() == DType::kFloat ? Must(CastTo(input, dtype_)) : input);
    return step_.feeds.emplace_back(
        builder_.Placeholder(absl::StrCat("in", feeds_.size()), feeds_.back().dtype()));
  }

  // Bools and assigned values go to the device only if they come from there.
  std::string Computed(const std::string& fed) {
    const DType dtype = feeds_.back().dtype();
    if (!FitsDevice(dtype)) return fed;
    builder_.Add({fed + "/wide", "Cast", {fed}, {{"DstT", DType::kFloat}}});
    return builder_.Add({fed + "/back", "Cast", {fed + "/wide"}, {{"DstT", dtype}}});
  }

  std::string AddVariable(const std::string& fed, bool is_ref) {
    const std::string name = builder_.Add({fed + "/v",
                                           is_ref ? "VariableV2" : "VarHandleOp",
                                           {},
                                           {{"dtype", dtype_}, {"shape", PartialShape()}}});
    init_.push_back(
        builder_.Add({fed + "/init", is_ref ? "Assign" : "AssignVariableOp", {name, fed}}));
    return name;
  }

  const DType dtype_;
  GraphBuilder builder_;
  StepSpec step_;
  std::vector<std::string> init_;
  std::vector<Tensor> feeds_;
};

class KernelTableTest : public DeviceTest {
 protected:
  static void ExpectAllAgree(DType dtype, double tolerance) {
    for (const KernelCase& kernel_case : ListKernelCases()) {
      std::string label = kernel_case.op;
      for (const Tensor& input : kernel_case.inputs) label += " " + ShapeText(input.shape());
      SCOPED_TRACE(label);
      EXPECT_NO_THROW(ExpectAgrees(kernel_case, dtype, tolerance));
    }
  }

 private:
  static void ExpectAgrees(const KernelCase& kernel_case, DType dtype, double tolerance) {
    const std::string& op = kernel_case.op;
    const CaseGraph graph(kernel_case, dtype);
    DeviceWork work;
    std::vector<Tensor> wanted = graph.Run(Device::kCpu, work);
    // As in TensorFlow, a long mean of halves overflows on the CPU and not on a GPU.
    if (op == "Mean")
      wanted[0] =
          Must(CastTo(CaseGraph(kernel_case, DType::kFloat).Run(Device::kCpu, work)[0], dtype));
    const std::vector<Tensor> got = graph.Run(Device::kGpu, work);
    ASSERT_THAT(got, SizeIs(wanted.size()));
    for (size_t i = 0; i < got.size(); ++i) {
      EXPECT_EQ(got[i].dtype(), wanted[i].dtype());
      ExpectNear(got[i], wanted[i], tolerance);
    }
    // Otherwise the CPU might have been compared with itself.
    EXPECT_THAT(
        work.downloaders,
        Each(testing::AnyOf("_CopyResult", op == "ReadVariableOp" ? "" : "ReadVariableOp")));
    if (op != "Assign" && op != "AssignVariableOp" && op != "ReadVariableOp") {
      EXPECT_THAT(work.kernels, Contains(op));
    }
  }
};
ON_EACH_BACKEND(KernelTableTest);

TEST_P(KernelTableTest, FloatsAgreeWithTheCpu) { ExpectAllAgree(DType::kFloat, 1e-4); }

TEST_P(KernelTableTest, HalvesAgreeWithTheCpu) { ExpectAllAgree(DType::kHalf, 1e-2); }

// A product of these needs all 24 bits of a float, and TF32 has 11.
TEST_P(KernelTableTest, Tf32IsOffUnlessAskedFor) {
  const Tensor image = RandomFloats({1, 16, 16, 64}, 0.5);
  const Tensor filter = RandomFloats({3, 3, 64, 64});
  const std::map<std::string, AttrValue> attrs = {{"padding", std::string("SAME")},
                                                  {"strides", std::vector<int64_t>{1, 1, 1, 1}}};
  for (const KernelCase& kernel_case :
       {KernelCase{"Conv2D", {image, filter}, attrs},
        {"MatMul", {image.Reshaped({256, 64}), filter.Reshaped({64, 576})}}}) {
    DeviceWork work;
    const CaseGraph graph(kernel_case, DType::kFloat);
    ExpectNear(graph.Run(Device::kGpu, work)[0], graph.Run(Device::kCpu, work)[0], 3e-4);
  }
}

TEST(KernelTable, HasACaseForEveryDeviceKernel) {
  std::set<std::string> covered;
  for (const KernelCase& kernel_case : ListKernelCases()) covered.insert(kernel_case.op);
  for (const auto& [op, kernel] : gpu::AllDeviceOps()) EXPECT_THAT(covered, Contains(op));
}

}  // namespace
}  // namespace graphtap
