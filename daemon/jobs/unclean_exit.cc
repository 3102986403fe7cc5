#include "daemon/jobs/unclean_exit.h"

#include <cstring>
#include <set>

#include <absl/strings/str_join.h>

namespace graphtap {
namespace {

absl::string_view DescribeActivity(Activity activity) {
  switch (activity) {
    case Activity::kLoading:
      return "the model was loading";
    case Activity::kStep:
      return "a step was running";
    case Activity::kRunningRequest:
      return "this request was running";
    default:
      return "this request was waiting";
  }
}

}  // namespace

void LogUncleanExit(const LastExit& exit) {
  std::set<std::string> jobs;
  size_t requests = 0;
  for (const LastExit::Work& work : exit.in_flight) {
    jobs.insert(work.job);
    if (!work.request_id.empty()) ++requests;
  }
  Log(Severity::kWarning,
      absl::StrCat("the last exit was unclean, with ", jobs.size(), " job(s) and ", requests,
                   " request(s) in flight", jobs.empty() ? "" : ": ", absl::StrJoin(jobs, ", ")));
}

void RecordUncleanExit(const LastExit& exit, JobContext& job) {
  const char* const signal = sigabbrev_np(exit.signal);
  const std::string cause = signal != nullptr ? absl::StrCat("the daemon died of SIG", signal)
                                              : "the daemon was killed, or lost power,";
  for (const LastExit::Work& work : exit.in_flight) {
    if (work.job != job.name) continue;
    const std::string text = absl::StrCat(
        work.request_id, work.request_id.empty() ? "" : ": ", cause,
        exit.is_exact ? " while " : " while or just after ", DescribeActivity(work.activity));
    job.run->Note("unclean_exit", text, work.request_id).IgnoreError();
  }
  job.run->Flush().IgnoreError();  // The writer reports its own errors.
}

}  // namespace graphtap
