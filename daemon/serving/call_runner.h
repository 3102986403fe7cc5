#pragma once

#include <atomic>
#include <functional>

#include "daemon/serving/call.h"
#include "daemon/work/context.h"
#include "recorder/step_recorder.h"

namespace graphtap {

// Decodes calls, runs their steps, makes their replies and queues their records. Not thread-safe.
class CallRunner {
 public:
  // Takes a call that has its reply, which must wait until the receipt is acknowledged.
  using Sink = std::function<void(std::unique_ptr<Call>, const Receipt&)>;

  // The pointers must outlive this.
  CallRunner(JobContext* context, uint64_t max_body_bytes, const std::atomic<bool>* cancelled,
             Sink sink);

  // Those of the calls that can share a step do.
  void Run(Calls calls);

  // For a call that has failed without a step.
  void Conclude(std::unique_ptr<Call> call);

 private:
  bool Decode(Call& call) const;
  absl::Status DecodeBody(Call& call) const;
  absl::StatusOr<std::vector<Tensor>> Step(const Call& first, std::span<const Tensor> inputs,
                                           int64_t number, Listener* listener) const;
  bool RunTogether(Calls& batch);
  void RunAlone(std::unique_ptr<Call> call);
  void Answer(Call& call, absl::Status status, absl::Duration started_at, absl::Duration ended_at);
  void Release(std::unique_ptr<Call> call, const Receipt& receipt);

  JobContext& context_;
  const uint64_t max_body_bytes_;
  const std::atomic<bool>& cancelled_;
  const Sink sink_;
  StepRecorder recorder_;
};

}  // namespace graphtap
