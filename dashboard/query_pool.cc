#include "dashboard/query_pool.h"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "base/background_thread.h"
#include "base/shortage.h"

namespace graphtap {

// The pool starts with no threads, and ours attach to it. Asio would start all of its own at once,
// and its constructor hangs if the system refuses any but the first.
QueryPool::QueryPool(const QueryPoolOptions& options)
    : options_(options), pool_(std::make_unique<boost::asio::thread_pool>(0)) {
  threads_.reserve(options_.max_threads);
}

QueryPool::~QueryPool() { pool_->stop(); }

absl::Status QueryPool::Submit(std::function<void()> query) {
  if (waiting_ >= options_.max_waiting)
    return absl::ResourceExhaustedError("The dashboard has too many queries waiting.");
  if (unfinished_ >= threads_.size() && threads_.size() < options_.max_threads) {
    // If the system refuses, the query can wait for one of the threads that there are.
    if (absl::Status started = AddThread(); threads_.empty()) return started;
  }
  ++waiting_;
  ++unfinished_;
  boost::asio::post(*pool_, [this, query = std::move(query)] {
    --waiting_;
    query();
    --unfinished_;
  });
  return absl::OkStatus();
}

absl::Status QueryPool::AddThread() {
  std::jthread thread;
  absl::Status started = StartThread(thread, [this] {
    if (options_.has_low_priority) LowerThisThreadsPriority();
    pool_->attach();
  });
  if (started.ok()) threads_.push_back(std::move(thread));
  return started;
}

}  // namespace graphtap
