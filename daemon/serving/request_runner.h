#pragma once

#include <atomic>
#include <span>

#include "daemon/serving/request.h"
#include "daemon/work/job_context.h"
#include "recorder/run_step.h"

namespace graphtap {

// Requests that have their results. Their replies must wait until the receipt is acknowledged.
struct FinishedRequests {
  Requests requests;
  Receipt receipt;
};

// Decodes requests, runs their steps, encodes their outputs and queues their records. It never
// waits for the disk, and sends no reply. Not thread-safe.
class RequestRunner {
 public:
  // Both must outlive the runner. Once `cancelled` is set, every request fails.
  RequestRunner(JobContext* context, const std::atomic<bool>* cancelled);

  // Decodes `requests`, for RunNext() to run. The earlier ones must all have been returned.
  void Start(Requests requests);

  // Runs one step, for as many of the requests as can share it, and returns those. Requests that
  // could not be decoded are returned first, with no step. Returns none when all are done.
  FinishedRequests RunNext();

 private:
  absl::Status CheckStillWanted(const Request& request) const;
  absl::Status Decode(Request& request) const;
  StepArguments ArgumentsFor(const Request& request, absl::Duration deadline) const;
  Outcome Blame(const Request& request, const absl::Status& error) const;
  absl::Status ExplainStop(const Request& request, const StepOutcome& step) const;
  bool RunBatch(const Requests& batch);
  void RunAlone(Request& request);
  void Complete(Request& request, absl::Status status, const StepOutcome& step);
  void CountForCanary(const Request& request);
  FinishedRequests EndStep(Requests requests);

  JobContext& context_;
  const std::atomic<bool>& cancelled_;
  // These two are of the requests in the recorder's open step.
  std::vector<absl::string_view> request_ids_;
  std::vector<absl::string_view> contexts_;
  StepRecorder recorder_;

  // Each request that Start() took is in one of these, until RunNext() returns it.
  FinishedRequests rejected_;
  Requests undecoded_;
  Requests decoded_;
  Requests to_retry_;  // These were a batch that failed, and are in reverse order.
};

}  // namespace graphtap
