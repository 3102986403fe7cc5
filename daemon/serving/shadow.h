#pragma once

#include <deque>
#include <random>
#include <thread>

#include "daemon/serving/request.h"
#include "daemon/versions/version_set.h"
#include "recorder/comparison/comparison.h"

namespace graphtap {

// Runs a candidate model on some requests that have been answered, and records how it compares. It
// has one thread, which runs only on a core that is otherwise idle, and no request ever waits for
// it: what it has no time for is skipped.
class Shadow {
 public:
  // Returns the config with which the candidate is loaded.
  static std::shared_ptr<const JobConfig> CandidateOf(const JobConfig& job);

  // The job must have a shadow. `context` must last until Stop() or the destructor has returned.
  Shadow(std::shared_ptr<const JobConfig> job, JobContext* context);
  ~Shadow();

  // Only the control thread may call these. Poll() loads the candidate, and each new version of it.
  void Poll();

  // Has the thread finish what it can at once, record that and end.
  void BeginStop() { is_stopping_ = true; }
  bool has_stopped() const { return has_stopped_ || !has_candidate_; }
  void Stop();

  // Whether the next request is among its share. Call it on one thread at a time.
  bool WantsNext();

  // Takes a copy of a request that has run. Thread-safe, and never waits.
  void Offer(const Request& request) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Answered {
    std::string id;
    std::shared_ptr<Version> version;
    const Endpoint* endpoint = nullptr;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    absl::Status status;
    std::optional<absl::Duration> time;
    size_t bytes = 0;
  };

  // These run on the thread.
  void Work() ABSL_LOCKS_EXCLUDED(mutex_);
  std::optional<Answered> TakeNext() ABSL_LOCKS_EXCLUDED(mutex_);
  void Compare(const Answered& live);
  void Locate(const Answered& live, const Endpoint& endpoint, std::span<const Tensor> feeds);
  void Summarize() ABSL_LOCKS_EXCLUDED(mutex_);

  // The thread leaves this to the control thread. If it lost its core with the writer's lock held,
  // requests would wait for it.
  void RecordSummaries() ABSL_LOCKS_EXCLUDED(mutex_);

  const std::shared_ptr<const JobConfig> job_;
  JobContext& context_;
  VersionSet candidates_;
  absl::Status last_load_error_;
  std::minstd_rand random_;

  // Only the thread uses these. The times are on Clock::Elapsed().
  std::shared_ptr<Version> candidate_;
  ComparisonTally tally_;
  absl::Duration rest_until_;
  absl::Duration next_search_;
  bool has_warned_of_state_ = false;

  Mutex mutex_;
  std::deque<Answered> waiting_ ABSL_GUARDED_BY(mutex_);
  size_t waiting_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<proto::Comparison> summaries_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> shed_ = 0;
  std::atomic<bool> has_candidate_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> has_stopped_ = false;

  std::thread thread_;
};

}  // namespace graphtap
