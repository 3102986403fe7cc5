#pragma once

#include <string>

#include <absl/strings/str_cat.h>

#include "daemon/system/log.h"
#include "daemon/work/in_flight.h"
#include "daemon/work/scheduler.h"
#include "daemon/work/tally.h"
#include "graphtap/writer/run_writer.h"

namespace graphtap {

// What the parts of one job share. It outlasts changes to the job's config and model.
struct JobContext {
  // For the daemon's log, which a job that keeps failing must not flood.
  void LogError(absl::string_view line) {
    error_log.Write(Severity::kError, absl::StrCat("job ", name, ": ", line));
  }

  const std::string name;
  Scheduler& scheduler;
  InFlight& in_flight;
  const bool must_sync;  // A step whose records are not synced fails.
  Tally tally;
  ThrottledLog error_log;
  std::unique_ptr<RunWriter> run;
};

}  // namespace graphtap
