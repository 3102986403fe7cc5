// Tells the daemon's log, and each job's run, what was going on when the last daemon died.
#pragma once

#include "daemon/work/job_context.h"

namespace graphtap {

void LogUncleanExit(const LastExit& exit);

// Adds an `unclean_exit` note to the job's run for each piece of work that it had in flight.
void RecordUncleanExit(const LastExit& exit, JobContext& job);

}  // namespace graphtap
