#pragma once

#include <absl/functional/function_ref.h>

#include "runtime/plan/program.h"

namespace graphtap {

class NumericsTrail;

inline constexpr int kMaxCallDepth = 1000;

// Keeps the slots of calls that have returned, by program, for the next call to use.
using FrameCache = std::vector<std::vector<std::vector<Tensor>>>;

// What a step needs of the device that it runs on. The device's own kernels need more, and reach
// that through the class that implements this.
class StepDevice {
 public:
  // The step calls this between ops, so that the device can finish work that it has put off.
  virtual absl::Status Poll() = 0;

 protected:
  ~StepDevice() = default;
};

// One run of a plan, on the calling thread.
class Step {
 public:
  enum class Arguments : uint8_t { kCopy, kTake };

  // `frames` has an entry for each program that may be called. On the CPU there is no `device`.
  Step(const RunOptions& options, int threads, FrameCache& frames, StepDevice* device = nullptr);

  // Runs a program. `results` may be the same tensors as `arguments`.
  absl::Status Call(const Program& program, std::span<Tensor> arguments, Arguments use,
                    std::span<Tensor> results);

  // Does work that `node` had put off. An error names that node, and not the one that is running.
  absl::Status RunLate(const Node& node, absl::FunctionRef<absl::Status()> work);

  absl::Status CheckNotStopped() const;
  std::span<Listener* const> listeners() const { return listeners_; }
  int threads() const { return threads_; }
  Profiler* profiler() const { return options_.profiler; }
  int64_t number() const { return options_.step; }
  gpu::Trial* trial() const { return options_.trial; }
  StepDevice* device() const { return device_; }  // It is null on the CPU.

  // This is null unless the plan has check_numerics.
  NumericsTrail* numerics() const { return numerics_; }
  void set_numerics(NumericsTrail* trail) { numerics_ = trail; }

 private:
  absl::Status RunInOrder(const Program& program, Tensor* slots);
  absl::Status RunConditionally(const Program& program, Tensor* slots);
  absl::Status Execute(const Instruction& instruction, Tensor* slots);
  absl::Status ComputeTimed(const Instruction& instruction, KernelContext& context);
  absl::Status Blame(const Node& node, const absl::Status& status,
                     const KernelContext* context = nullptr);

  const RunOptions& options_;
  const std::span<Listener* const> listeners_;
  const int threads_;
  FrameCache& frames_;
  StepDevice* const device_;
  int64_t deadline_nanos_ = 0;  // 0 if there is none.
  uint32_t executed_ = 0;
  int depth_ = 0;
  bool is_blamed_ = false;  // The innermost node has been named.
  NumericsTrail* numerics_ = nullptr;
  absl::Duration time_in_calls_;
};

// Returns the text for ErrorEvent::site.
std::string DescribeSite(const KernelContext& context);

}  // namespace graphtap
