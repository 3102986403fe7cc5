#pragma once

#include <functional>

#include <absl/status/status.h>
#include <absl/time/time.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>

namespace graphtap {

// Runs, one at a time, the actions that the event loop must not wait for, such as loading a model.
// Only the event loop's thread may call it.
class ControlThread {
 public:
  using Action = std::function<absl::Status()>;
  using Done = std::function<void(const absl::Status&)>;

  explicit ControlThread(boost::asio::io_context& loop) : loop_(loop) {}

  // Runs `action` on the control thread, and then `done` on the event loop.
  void Run(Action action, Done done);

  // Waits for every action. Call it once the event loop has stopped.
  void Join() { thread_.join(); }

  bool is_idle() const { return unfinished_actions_ == 0; }

  // How long the current action has been running. Zero if there is none.
  absl::Duration busy_time() const;

 private:
  boost::asio::io_context& loop_;
  int unfinished_actions_ = 0;
  absl::Duration busy_since_;
  boost::asio::thread_pool thread_{1};
};

}  // namespace graphtap
