// For threads that work beside a program's own.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <stop_token>

#include <absl/time/time.h>

#include "graphtap/base/clock.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// Leaves signals to the program's own threads. With SIGXFSZ blocked, a write past the limit on a
// file's size also returns an error instead of killing the process.
inline void BlockSignalsOnThisThread() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

inline void LowerThisThreadsPriority() { setpriority(PRIO_PROCESS, gettid(), 10); }

inline void SleepUnlessStopped(const std::stop_token& stop, absl::Duration duration) {
  Mutex mutex;
  CondVar stopped;
  const std::stop_callback on_stop(stop, [&] {
    const MutexLock lock(mutex);
    stopped.Signal();
  });
  const absl::Duration end = SystemClock().Elapsed() + duration;
  const MutexLock lock(mutex);
  while (!stop.stop_requested()) {
    if (!stopped.WaitFor(mutex, end - SystemClock().Elapsed())) break;
  }
}

}  // namespace graphtap
