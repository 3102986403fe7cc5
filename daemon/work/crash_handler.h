#pragma once

#include "daemon/work/in_flight_file.h"
#include "daemon/work/in_flight_layout.h"

namespace graphtap {

// The slot of the load, step or request that this thread is running, or null.
inline thread_local InFlightSlot* slot_of_this_thread = nullptr;

// While this lives, a fatal signal is noted in the in-flight table, along with the slot of the
// thread that got it, before it kills the process. A process may have one at a time.
class CrashHandler {
 public:
  // Both must outlive the handler. `file` may be null.
  CrashHandler(InFlightHeader* header, const InFlightFile* file);
  CrashHandler(const CrashHandler&) = delete;
  ~CrashHandler();
};

}  // namespace graphtap
