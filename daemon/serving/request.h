#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "daemon/serving/exchange.h"
#include "daemon/versions/version.h"
#include "daemon/work/in_flight.h"
#include "graphtap/reader/request_counts.h"

namespace graphtap {

class Shadow;
class VersionSet;

// One request to a model, on its way from a protocol to its step and back.
struct Request {
  // The caller gets `error`. The log gets `for_log`, which may leave out the caller's values.
  void Fail(Outcome whose_doing, const absl::Status& error, const absl::Status& for_log) {
    outcome = whose_doing;
    status = error;
    logged_status = for_log;
  }
  void Refuse(const absl::Status& error) { Fail(Outcome::kRefused, error, error); }

  // Says which inputs do not have the shapes that the model declares. Empty if they all do.
  std::string DescribeUndeclaredShapes() const;

  // The job's limit on its time, and that limit's key in the config.
  absl::Duration timeout() const {
    return is_grpc ? job->serving->grpc_timeout : job->serving->timeout;
  }
  const char* timeout_key() const {
    return timeout() == job->serving->timeout ? "request_timeout" : "grpc_timeout";
  }

  // When its time is up, on Clock::Elapsed().
  absl::Duration deadline() const { return arrived_at + std::min(callers_timeout, timeout()); }

  // The protocol sets these.
  std::string id;
  std::string header_lines;  // As in HttpRequest.
  std::unique_ptr<Exchange> exchange;
  bool is_grpc = false;
  absl::Duration callers_timeout = absl::InfiniteDuration();
  const std::atomic<bool>* abandoned = nullptr;  // If the caller gives up, the exchange sets it.

  // This stands in for JobServices::post_to_loop, if the request came on another thread than the
  // loop's.
  const std::function<void(std::function<void()>)>* defer = nullptr;

  // The job sets these as the request arrives.
  std::shared_ptr<const JobConfig> job;
  std::shared_ptr<Version> version;  // Null if the request is refused for lack of one.
  absl::Duration arrived_at;         // A time on Clock::Elapsed().
  std::string context;  // The headers that its records keep, as a serialized RequestContext.
  InFlight::Entry in_flight;
  std::shared_ptr<const VersionSet> with_canary;  // Set if it is for the canary to take or leave.
  std::shared_ptr<Shadow> shadow;                 // Set if it is to be run there too.

  // These are set when it is decoded.
  bool is_canarys_trial = false;  // Both versions were there to take it.
  const Endpoint* endpoint = nullptr;
  std::vector<Tensor> inputs;

  // These are set when it has run, or was refused.
  std::vector<Tensor> outputs;
  Outcome outcome = Outcome::kOk;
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
