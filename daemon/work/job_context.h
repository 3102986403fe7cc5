#pragma once

#include <atomic>
#include <functional>
#include <string>

#include <absl/strings/str_cat.h>

#include "daemon/system/log.h"
#include "daemon/work/in_flight.h"
#include "daemon/work/scheduler.h"
#include "daemon/work/tally.h"
#include "graphtap/writer/run_writer.h"

namespace graphtap {

// What all the jobs of a daemon share. The pointers must outlive the jobs.
struct JobServices {
  const Clock* clock;
  Scheduler* scheduler;
  InFlight* in_flight;

  // Set when the daemon begins to stop. It cancels loads.
  const std::atomic<bool>* is_stopping;

  // Called, on a worker, when some job's own steps have ended.
  std::function<void()> on_steps_ended;

  // Runs a function on the event loop, after the requests that have already arrived there. Any
  // thread may call it.
  std::function<void(std::function<void()>)> post_to_loop;
};

// What the parts of one job share. It stays the same when the job's config or model changes.
struct JobContext {
  // These write a line about the job to the daemon's log. Errors are throttled, so that a job that
  // keeps failing cannot flood the log.
  void Log(Severity severity, absl::string_view line) const {
    graphtap::Log(severity, absl::StrCat("job ", name, ": ", line));
  }
  void LogError(absl::string_view line) {
    error_log.Write(Severity::kError, absl::StrCat("job ", name, ": ", line));
  }

  absl::Duration Now() const { return services.clock->Elapsed(); }

  const std::string name;
  const JobServices services;
  const bool must_sync;  // If true, a step fails when its records cannot be synced.
  Tally tally{services.clock};
  ThrottledLog error_log;
  std::unique_ptr<RunWriter> run;
};

}  // namespace graphtap
