#pragma once

#include <csignal>

namespace graphtap {

// Signals are for the program's own threads. Blocked, SIGXFSZ also becomes a plain write error.
inline void BlockSignalsOnThisThread() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

}  // namespace graphtap
