#pragma once

#include <filesystem>

#include "runtime/device/backends.h"
#include "tests/runtime/random_tensors.h"
#include "tests/runtime/session_fixture.h"

namespace graphtap {

// Records what a GPU did, as a trace would show it.
class DeviceWork final : public Profiler {
 public:
  void OnOp(const Node& /*node*/, absl::Duration /*time*/) override {}
  void OnSpan(const Node& node, const Span& span) override {
    if (span.kind == Span::Kind::kGpu) kernels.emplace_back(node.op);
    if (span.kind == Span::Kind::kCopyToGpu) uploads.push_back(span.bytes);
    if (span.kind == Span::Kind::kCopyToHost) {
      downloads.push_back(span.bytes);
      downloaders.emplace_back(node.op);
    }
  }

  std::vector<std::string> kernels;
  std::vector<uint64_t> uploads;
  std::vector<uint64_t> downloads;
  std::vector<std::string> downloaders;
};

// Makes the test device go wrong in one of the ways that test_device.h lists, while this lives.
struct Fault {
  explicit Fault(const char* name) { setenv("GRAPHTAP_TEST_DEVICE_FAULT", name, /*replace=*/1); }
  Fault(const Fault&) = delete;
  ~Fault() { unsetenv("GRAPHTAP_TEST_DEVICE_FAULT"); }
};

// Each test runs on the test device, on the CUDA plugin over simulated/, and on a GPU. It is
// skipped where there is no plugin or no GPU.
class DeviceTest : public SessionTest, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    const std::filesystem::path simulation =
        std::filesystem::read_symlink("/proc/self/exe").parent_path() /
        "../lib/graphtap/libgraphtap_simulated_cuda.so";
    const bool is_simulated = GetParam() == absl::string_view("simulated");
    if (is_simulated && !exists(simulation)) GTEST_SKIP() << "the simulation is not built";
    setenv("GRAPHTAP_GPU_BACKEND", is_simulated ? simulation.c_str() : GetParam(), /*replace=*/1);
    const absl::StatusOr<gpu::Backend*> found = gpu::FindBackend();
    if (!found.ok() && !is_simulated) GTEST_SKIP() << found.status().message();
    backend = Must(found);
    options.device = Device::kGpu;
  }

  static bool is_real() { return GetParam() == absl::string_view("cuda"); }

  std::unique_ptr<Plan> PlanFor(const StepSpec& spec) { return Must(session().Prepare(spec)); }

  DeviceWork Trace(const Plan& plan, const std::vector<Tensor>& feeds = {}) {
    DeviceWork work;
    Listener* const listener = &transcript;
    Must(plan.RunWith(feeds, {.listeners = {&listener, 1}, .profiler = &work}));
    return work;
  }

  // Returns how often the host waits for the device in one step.
  int64_t CountWaits(const Plan& plan, const std::vector<Tensor>& feeds) {
    Must(transcript.Run(plan, feeds));  // The first may upload weights.
    const int64_t before = backend->waits;
    Must(transcript.Run(plan, feeds));
    return backend->waits - before;
  }

  std::string FloatVariable(const std::string& name) {
    return builder.Add(
        {name, "VarHandleOp", {}, {{"dtype", DType::kFloat}, {"shape", PartialShape()}}});
  }
  std::string ReadFloats(const std::string& variable) {
    return Op("ReadVariableOp", {variable}, {{"dtype", DType::kFloat}});
  }

  gpu::Backend* backend = nullptr;
};

#define ON_EACH_BACKEND(suite)                                                    \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values("test", "simulated", "cuda"), \
                           [](const auto& backend) { return std::string(backend.param); })

}  // namespace graphtap
