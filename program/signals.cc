#include "program/signals.h"

#include <unistd.h>

#include <csignal>

namespace graphtap {

void EndOnStopSignals() {
  if (getpid() != 1) return;
  // A shell gives this status for a process that a signal has ended.
  const auto end = [](int number) { _exit(128 + number); };
  for (const int number : {SIGINT, SIGTERM}) (void)std::signal(number, end);
}

}  // namespace graphtap
