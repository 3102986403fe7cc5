#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include <absl/status/status.h>

namespace boost::asio {
class thread_pool;  // NOLINT(readability-identifier-naming)
}

namespace graphtap {

struct QueryPoolOptions {
  size_t max_threads = 1;
  size_t max_waiting = 1;
  bool has_low_priority = false;
};

// Asio's thread pool, with a limit on its queue, and threads that start only when they are needed.
// One thread must make all the calls.
class QueryPool {
 public:
  explicit QueryPool(const QueryPoolOptions& options);

  // Waits for the queries that are running, and drops those that have not started.
  ~QueryPool();

  // Runs `query` on a thread of the pool. Fails with RESOURCE_EXHAUSTED if too many are waiting, or
  // if the system refuses the pool's first thread.
  absl::Status Submit(std::function<void()> query);

 private:
  absl::Status AddThread();

  const QueryPoolOptions options_;
  std::atomic<size_t> waiting_ = 0;
  std::atomic<size_t> unfinished_ = 0;  // Waiting or running.
  const std::unique_ptr<boost::asio::thread_pool> pool_;
  std::vector<std::jthread> threads_;  // Last, so that they end before the rest is destroyed.
};

}  // namespace graphtap
