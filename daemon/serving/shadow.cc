#include "daemon/serving/shadow.h"

#include <sched.h>

#include <absl/time/clock.h>

#include "base/background_thread.h"
#include "base/cores.h"
#include "base/shortage.h"
#include "base/status.h"
#include "base/units.h"
#include "proto/sketches/column_sketch.h"
#include "recorder/comparison/parting.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

constexpr size_t kMaxShadowedRequests = 64;
constexpr size_t kMaxShadowedBytes = 64 * kMiB;
constexpr uint64_t kMaxShadowKeptBytes = 512 * kMiB;

// The thread looks for work this often, because waking it would cost a request's thread time.
constexpr absl::Duration kShadowLookPeriod = absl::Milliseconds(10);
constexpr absl::Duration kLongestShadowReport = absl::Minutes(1);
constexpr absl::Duration kShadowDrainTime = absl::Seconds(2);

// A container's quota counts even idle time, so the thread also keeps to this share of the cores,
// after a first burst.
constexpr double kShadowShareOfCores = 0.1;
constexpr absl::Duration kShadowBurst = absl::Seconds(5);

// To find where the versions part takes two new plans, so it is done only now and then.
constexpr absl::Duration kLeastTimeBetweenSearches = absl::Seconds(10);

absl::Duration ShadowTime() { return SystemClock().Elapsed(); }

// Returns the candidate's endpoint for the same inputs as `live`, and puts `inputs` in its order.
absl::StatusOr<const Endpoint*> MatchEndpoint(const Version& candidate, const Endpoint& live,
                                              std::vector<Tensor>& inputs) {
  ASSIGN_OR_RETURN(const Endpoint* const whole, candidate.FindEndpoint(live.name));
  Ports optional = whole->optional_inputs;
  std::erase_if(optional, [&](const Port& port) {
    return std::ranges::count(live.inputs, port.key, &Port::key) == 0;
  });
  ASSIGN_OR_RETURN(const Endpoint* const endpoint, candidate.Specialize(*whole, optional, {}));
  std::vector<Tensor> ordered;
  for (const Port& port : endpoint->inputs) {
    const auto given = std::ranges::find(live.inputs, port.key, &Port::key);
    if (given == live.inputs.end()) return InvalidArgument("it needs another input");
    ordered.push_back(inputs[given - live.inputs.begin()]);
  }
  inputs = std::move(ordered);
  return endpoint;
}

}  // namespace

std::shared_ptr<const JobConfig> Shadow::CandidateOf(const JobConfig& job) {
  auto candidate = std::make_shared<JobConfig>(
      JobConfig{.name = job.name, .where = job.where, .model = job.model, .serving = job.serving});
  ModelSpec& model = candidate->model;
  model.path = job.shadow->model;
  model.taps.clear();
  model.feeds.clear();
  model.black_box_bytes = 0;
  model.check_numerics = NumericsCheck::kOff;
  model.payload_rules = {};
  model.session.device = Device::kCpu;  // A GPU's queue would not give way to the live requests.
  if (job.every) model.targets.clear();
  candidate->serving->recording = ServingConfig::Recording::kOff;
  candidate->serving->max_batch_rows = 1;
  candidate->serving->warms_up = false;
  return candidate;
}

Shadow::Shadow(std::shared_ptr<const JobConfig> job, JobContext* context)
    : job_(std::move(job)), context_(*context), candidates_(CandidateOf(*job_)) {}

Shadow::~Shadow() { Stop(); }

void Shadow::Poll() {
  RecordSummaries();
  if (!candidates_.IsRefreshDue(context_.Now())) return;
  VersionSet::Changes changes = candidates_.Refresh(context_.services);
  if (candidates_.Latest() != nullptr && !thread_.joinable()) {
    const absl::Status started = StartThread(thread_, [this] { Work(); });
    if (!started.ok()) changes.errors.push_back(started);
    has_candidate_ = started.ok();
  }
  for (const absl::Status& error : changes.errors) {
    if (error == std::exchange(last_load_error_, error)) continue;
    context_.LogError("cannot load the shadow: " + error.ToString());
    context_.run->Change("load_failed", "the shadow: " + error.ToString()).IgnoreError();
  }
  for (const auto& [is_load, text] : changes.versions) {
    if (!is_load) continue;
    last_load_error_ = absl::OkStatus();
    context_.Log(Severity::kInfo, "the shadow " + text);
    context_.run->Change("shadow", "the shadow " + text).IgnoreError();
  }
}

void Shadow::Stop() {
  BeginStop();
  if (!thread_.joinable()) return;
  const absl::Duration deadline = ShadowTime() + kShadowDrainTime;
  while (!has_stopped_ && ShadowTime() < deadline) absl::SleepFor(absl::Milliseconds(1));
  is_cancelled_ = true;
  thread_.join();
  {
    const MutexLock no_offer_is_under_way(mutex_);
  }
  RecordSummaries();
}

bool Shadow::WantsNext() {
  return has_candidate_ && std::bernoulli_distribution(job_->shadow->share)(random_);
}

void Shadow::Offer(const Request& request) {
  if (request.outcome == Outcome::kRefused || request.outcome == Outcome::kAbandoned) return;
  size_t bytes = 0;
  for (const auto* const tensors : {&request.inputs, &request.outputs}) {
    for (const Tensor& tensor : *tensors) bytes += SizeInBytes(tensor);
  }
  // The thread may lose its core while it holds the mutex, and keep that for a long time.
  if (is_stopping_ || !mutex_.try_lock()) {
    ++shed_;
    return;
  }
  const absl::Status taken = CatchShortage([&] {
    mutex_.AssumeHeld();
    if (is_stopping_ || waiting_.size() >= kMaxShadowedRequests ||
        (!waiting_.empty() && waiting_bytes_ + bytes > kMaxShadowedBytes)) {
      return absl::CancelledError();
    }
    waiting_.push_back(
        {request.id, request.version, request.endpoint, request.inputs, request.outputs,
         request.outputs.empty() ? request.status : absl::OkStatus(),
         request.batch_size == 1 ? std::optional(request.run_time) : std::nullopt, bytes});
    waiting_bytes_ += bytes;
    return absl::OkStatus();
  });
  mutex_.unlock();
  if (!taken.ok()) ++shed_;
}

std::optional<Shadow::Answered> Shadow::TakeNext() {
  const MutexLock lock(mutex_);
  if (waiting_.empty()) return std::nullopt;
  std::optional<Answered> next = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_bytes_ -= next->bytes;
  return next;
}

void Shadow::Work() {
  BlockSignalsOnThisThread();
  const sched_param no_priority{};
  sched_setscheduler(0, SCHED_IDLE, &no_priority);
  ThreadGroup::KeepThisThreadAlone();
  const double share = std::min(kShadowShareOfCores * CountCores(), 1.0);
  const absl::Duration period = std::min(job_->profile_every, kLongestShadowReport);
  absl::Duration next_report = ShadowTime() + period;
  while (true) {
    const absl::Duration now = ShadowTime();
    if (const auto latest = candidates_.Latest(); latest != candidate_ || now >= next_report) {
      Summarize();
      candidate_ = latest;
      next_report = now + period;
    }
    const bool is_last_look = is_stopping_;
    const bool is_resting = now + kShadowBurst < rest_until_;
    const std::optional<Answered> live = is_resting && !is_last_look ? std::nullopt : TakeNext();
    if (!live && is_last_look) break;
    if (!live) {
      absl::SleepFor(kShadowLookPeriod);
    } else if (is_resting || is_cancelled_) {
      tally_.Skip();
    } else {
      const absl::Duration start = ThreadCpuTime();
      if (!UnlessMemoryIsShort([&] { Compare(*live); })) tally_.Skip();
      rest_until_ = std::max(rest_until_, now) + (ThreadCpuTime() - start) / share;
    }
  }
  Summarize();
  candidate_.reset();
  has_stopped_ = true;
}

void Shadow::Compare(const Answered& live) {
  std::vector<Tensor> feeds = live.inputs;
  const absl::StatusOr<const Endpoint*> endpoint =
      MatchEndpoint(*candidate_, *live.endpoint, feeds);
  if (endpoint.ok() &&
      ((*(*endpoint)->plan)->changes_state() || (*live.endpoint->plan)->changes_state())) {
    if (!std::exchange(has_warned_of_state_, true)) {
      context_.Log(Severity::kWarning,
                   "the shadow skips the signature '" + live.endpoint->name +
                       "', which changes state, writes a file or draws random numbers");
    }
    return tally_.Skip();
  }
  VersionAnswer before{.status = live.status, .time = live.time};
  for (size_t i = 0; i < live.outputs.size(); ++i)
    before.outputs[live.endpoint->outputs[i].key] = live.outputs[i];
  VersionAnswer now{endpoint.status()};
  const uint64_t large_ops = ThreadGroup::CountOpsKeptAlone();
  if (endpoint.ok()) {
    const LivePlan& plan = **(*endpoint)->plan;
    now =
        AnswerSilently(plan, plan.recipe().fetch_keys, feeds,
                       {.timeout = job_->model.step_timeout, .cancelled = &is_cancelled_}, nullptr);
  }
  // A step that timed out after waiting for a core says nothing about the candidate.
  const bool was_starved = absl::IsDeadlineExceeded(now.status) &&
                           now.time.value_or(absl::ZeroDuration()) < job_->model.step_timeout * 0.9;
  if (is_cancelled_ || was_starved) return tally_.Skip();
  // The two times compare only if the live step also had one thread of the CPU.
  if (ThreadGroup::CountOpsKeptAlone() != large_ops || job_->model.session.device != Device::kCpu)
    now.time.reset();
  if (tally_.Add(live.id, RequestDifference::Of(before, now, job_->shadow->tolerance)) &&
      endpoint.ok())
    Locate(live, **endpoint, feeds);
}

void Shadow::Locate(const Answered& live, const Endpoint& endpoint, std::span<const Tensor> feeds) {
  // On a GPU, running the live version again would hold up its requests.
  if (ShadowTime() < next_search_ || job_->model.session.device != Device::kCpu) return;
  const absl::StatusOr<PartingFinder> finder =
      PartingFinder::Prepare(live.version->model(), (*live.endpoint->plan)->recipe().spec,
                             candidate_->model(), (*endpoint.plan)->recipe().spec);
  if (finder.ok()) {
    const proto::Comparison::Parting parting =
        finder->Find(live.inputs, feeds, {job_->shadow->tolerance, kMaxShadowKeptBytes},
                     {.timeout = job_->model.step_timeout, .cancelled = &is_cancelled_});
    if (!is_cancelled_) tally_.NoteParting(live.id, parting);
  }
  next_search_ = ShadowTime() + kLeastTimeBetweenSearches;
}

void Shadow::Summarize() {
  if (candidate_ == nullptr) return;
  tally_.Skip(shed_.exchange(0));
  if (tally_.is_empty()) return;
  proto::Comparison comparison = std::exchange(tally_, {}).Summarize(candidate_->path());
  // The size of one request's error can be that of its output.
  if (comparison.requests() < kMinProfiledRows) {
    for (proto::Comparison::Output& output : *comparison.mutable_outputs()) output.clear_error();
  }
  const MutexLock lock(mutex_);
  summaries_.push_back(std::move(comparison));
}

void Shadow::RecordSummaries() {
  if (!mutex_.try_lock()) return;
  const std::vector<proto::Comparison> summaries = std::exchange(summaries_, {});
  mutex_.unlock();
  for (const proto::Comparison& comparison : summaries) {
    // The writer counts and reports its drops.
    context_.run->Comparison(DescribeComparison(comparison), comparison.SerializeAsString())
        .IgnoreError();
  }
}

}  // namespace graphtap
