#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "daemon/serving/exchange.h"
#include "daemon/versions/version.h"
#include "daemon/work/in_flight.h"

namespace graphtap {

// One request to a model, on its way from a protocol to its step and back.
struct Request {
  // The caller gets `error`. The log gets `for_log`, which may leave out the caller's values.
  void Fail(const absl::Status& error, const absl::Status& for_log) {
    status = error;
    logged_status = for_log;
  }
  void Fail(const absl::Status& error) { Fail(error, error); }

  // Says which inputs do not have the shapes that the model declares. Empty if they all do.
  std::string DescribeUndeclaredShapes() const;

  // When its time is up, on Clock::Elapsed().
  absl::Duration deadline() const {
    return arrived_at + std::min(callers_timeout, job->serving->timeout);
  }

  // The protocol sets these.
  std::string id;
  std::unique_ptr<Exchange> exchange;
  absl::Duration callers_timeout = absl::InfiniteDuration();
  const std::atomic<bool>* abandoned = nullptr;  // If the caller gives up, the exchange sets it.

  // The job sets these as the request arrives.
  std::shared_ptr<const JobConfig> job;
  std::shared_ptr<Version> version;  // Null if the request is refused for lack of one.
  absl::Duration arrived_at;         // A time on Clock::Elapsed().
  InFlight::Entry in_flight;

  // These are set when it is decoded.
  const Endpoint* endpoint = nullptr;
  std::vector<Tensor> inputs;

  // These are set when it has run, or was refused.
  std::vector<Tensor> outputs;
  absl::Status status;
  absl::Status logged_status;
  absl::Duration queue_time;
  absl::Duration run_time;
  size_t batch_size = 1;
};

using Requests = std::vector<std::unique_ptr<Request>>;

// Whether a step that failed with `code` was given a bad request. Other codes mean that something
// is wrong with the model or the machine, and count against the job's health.
bool IsCallersFault(absl::StatusCode code);

}  // namespace graphtap
