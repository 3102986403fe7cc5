// For threads that work beside a program's own.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <stop_token>

#include <absl/time/time.h>

namespace graphtap {

// Signals are for the program's own threads. Blocked, SIGXFSZ also becomes a plain write error.
inline void BlockSignalsOnThisThread() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

// Lowers the priority of the calling thread alone.
inline void GiveWayToOtherThreads() { setpriority(PRIO_PROCESS, gettid(), 10); }

inline void SleepUnlessStopped(const std::stop_token& stop, absl::Duration duration) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoNanoseconds(duration),
                                         [] { return false; });
}

}  // namespace graphtap
