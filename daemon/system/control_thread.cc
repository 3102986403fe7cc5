#include "daemon/system/control_thread.h"

#include <boost/asio/post.hpp>

#include "base/shortage.h"
#include "graphtap/base/clock.h"

namespace graphtap {

void ControlThread::Run(Action action, Done done) {
  if (is_idle()) busy_since_ = SystemClock().Elapsed();
  ++unfinished_actions_;
  boost::asio::post(thread_, [this, action = std::move(action), done = std::move(done)] {
    const absl::Status status = CatchRefusedThread(action);
    boost::asio::post(loop_, [this, done, status] {
      --unfinished_actions_;
      busy_since_ = SystemClock().Elapsed();
      done(status);
    });
  });
}

absl::Duration ControlThread::busy_time() const {
  return is_idle() ? absl::ZeroDuration() : SystemClock().Elapsed() - busy_since_;
}

}  // namespace graphtap
