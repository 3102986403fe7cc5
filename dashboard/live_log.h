#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "dashboard/log_counters.h"

namespace graphtap {

struct LiveLogOptions {
  std::string path;
  FileSystem* files = &LocalFileSystem();  // Must outlive the log.
  bool use_inotify = true;
  bool yields = false;  // Its threads give way to the rest of the process.
};

// Follows a log on a thread of its own, and keeps its index. Thread-safe.
class LiveLog {
 public:
  // Copies of the messages of one batch.
  struct News {
    uint64_t version = 0;
    std::shared_ptr<const Batch> batch;
    size_t bytes = 0;
  };

  struct State {
    LogIndex index;
    LogCounters counters;
    uint64_t epoch = 0;  // Changes whenever the log is read anew from its start.
    bool is_loading = true;
    absl::Status error;  // Why the path cannot be read, if it cannot.
    std::optional<absl::Duration> behind_since;

    // It has every message that came after the index's version `news_after`.
    std::deque<News> news;
    uint64_t news_after = UINT64_MAX;
  };

  explicit LiveLog(LiveLogOptions options);
  ~LiveLog();

  const LiveLogOptions& options() const { return options_; }

  // Calls `look` with the state, which stands still meanwhile. It must be quick, and read no file.
  auto View(const auto& look) {
    const std::lock_guard lock(mutex_);
    last_viewed_ = SystemClock().Elapsed();
    return look(std::as_const(state_));
  }

  // Returns whether the log has been read to its end once.
  bool AwaitLoaded(absl::Duration timeout);

  // Returns a number that rises with each change, as soon as it is not `seen`.
  uint64_t AwaitChange(uint64_t seen, absl::Duration timeout);

 private:
  void Work(const std::stop_token& stop);
  absl::Status Follow(const std::stop_token& stop);
  bool Survey();
  void Take(const Batch& batch);
  void Change(const auto& change);

  const LiveLogOptions options_;
  absl::Duration surveyed_at_;
  absl::Duration survey_time_;
  size_t news_bytes_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  State state_;
  uint64_t changes_ = 0;
  absl::Duration last_viewed_;

  std::jthread thread_;
};

}  // namespace graphtap
