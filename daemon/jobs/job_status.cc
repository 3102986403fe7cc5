#include "daemon/jobs/job_status.h"

#include "graphtap/proto/admin.pb.h"

namespace graphtap {
namespace {

constexpr uint64_t kUnhealthyAfterFailures = 3;
constexpr size_t kMaxLastErrorBytes = 2000;

using VersionStates = std::map<int64_t, VersionState>;

struct JobState {
  absl::string_view name;
  std::string trouble;  // Why the job is unhealthy in this state. Empty if it is not.
};

JobState FindState(const JobSnapshot& job, const VersionStates& versions) {
  if (job.backoff_left > absl::ZeroDuration()) {
    return {
        "backoff",
        absl::StrCat("it took the daemon down ", job.crash_count, " times, and starts again in ",
                     absl::FormatDuration(absl::Ceil(job.backoff_left, absl::Seconds(1))))};
  }
  if (job.versions->Latest() == nullptr) {
    if (versions.empty()) return {"waiting", "its model has no version yet"};
    if (versions.rbegin()->second.error.ok()) return {"loading", "its model is still loading"};
    return {"backoff", "its model does not load"};
  }
  if (job.has_start_failed || (job.ending && !job.ending->error.ok()))
    return {"failed", "an error has stopped it"};
  const std::string trouble = job.is_checkpoint_failing ? "it cannot write its checkpoint" : "";
  if (job.is_paused) return {"paused", trouble};
  if (job.ending) return {"finished", ""};
  const bool has_work = job.has_stepper || job.versions->job()->serving;
  return {has_work ? "running" : "idle", trouble};
}

// Returns trouble that a job can have in any state, or an empty string.
std::string FindOtherTrouble(const Tally::Counts& counts, const WriterStats& recording,
                             const VersionStates& versions, absl::Duration now) {
  if (!recording.health.ok()) return "it cannot write its records";
  if (counts.failures_in_a_row >= kUnhealthyAfterFailures)
    return absl::StrCat("its last ", counts.failures_in_a_row, " steps failed");
  if (!versions.empty() && !versions.rbegin()->second.error.ok())
    return absl::StrCat("its newest version, ", versions.rbegin()->first, ", does not load");
  return counts.recent.FindTrouble(now);
}

void DescribeCounts(const Tally::Counts& counts, const WriterStats& recording,
                    proto::JobStatus& status) {
  status.set_steps(counts.steps);
  status.set_failures(counts.failures);
  status.set_refusals(counts.refusals);
  status.set_bad_rows(counts.bad_rows);
  status.set_slow_replies(counts.slow_replies);
  counts.requests.ToProto(*status.mutable_requests());
  counts.step_times.ToProto(*status.mutable_step_times());
  for (const Tally::MethodCounts& method : counts.methods) {
    proto::MethodCounts& message = *status.add_methods();
    message.set_protocol(std::string(method.protocol));
    message.set_method(std::string(method.method));
    message.mutable_codes()->insert(method.codes.begin(), method.codes.end());
    method.times.ToProto(*message.mutable_times());
    method.run_times.ToProto(*message.mutable_run_times());
  }
  status.set_drops(recording.dropped_records);
  status.set_values(recording.values);
  status.set_prints(recording.prints);
  status.set_asserts(recording.asserts);
  status.set_numerics_failures(recording.numerics_failures);
  status.set_step_errors(recording.errors);
}

}  // namespace

void DescribeJob(const JobSnapshot& job, const JobContext& context, proto::JobStatus& status) {
  const Tally::Counts counts = context.tally.counts();
  const WriterStats recording = context.run->stats();
  const VersionStates versions = job.versions->states();
  const JobState state = FindState(job, versions);
  status.set_name(context.name);
  status.set_state(std::string(state.name));
  status.set_trouble(state.trouble.empty()
                         ? FindOtherTrouble(counts, recording, versions, context.Now())
                         : state.trouble);
  status.mutable_taps()->Add(job.taps.begin(), job.taps.end());
  if (const Canary* const canary = job.versions->canary())
    status.set_is_canary_rolled_back(canary->is_rolled_back());
  status.set_queued(job.queued_requests);
  status.set_next_step(context.run->next_step());
  DescribeCounts(counts, recording, status);
  if (!counts.last_error.ok())
    status.set_last_error(counts.last_error.ToString().substr(0, kMaxLastErrorBytes));
  if (counts.last_success)
    status.set_last_success_seconds(absl::ToDoubleSeconds(context.Now() - *counts.last_success));
  for (const auto& [number, version] : versions) {
    if (version.phase == VersionState::Phase::kAvailable) status.add_versions(number);
  }
}

}  // namespace graphtap
