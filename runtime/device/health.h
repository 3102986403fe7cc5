// Keeps what the process has learnt of its GPU. All of this is thread-safe.
#pragma once

#include <functional>

#include "runtime/device/backend/backend.h"

namespace graphtap::gpu {

// Call it with each error from `backend`, to find out whether the device has survived.
void NoteError(Backend& backend, const absl::Status& error);

// Returns OK, or the error after which the GPU refuses all work until the process ends.
absl::Status FatalError();

// Tells the user of something that makes steps slower. Each text is passed on only once.
void Warn(absl::string_view text);

// While it lives, its handlers are given the warnings and the fatal error, on the thread that met
// them. Without a watcher, warnings go to standard error. A process may have one at a time.
class HealthWatcher {
 public:
  struct Handlers {
    std::function<void(absl::string_view)> on_warning;
    std::function<void(const absl::Status&)> on_fatal_error;
  };

  explicit HealthWatcher(Handlers handlers);
  HealthWatcher(const HealthWatcher&) = delete;
  ~HealthWatcher();
};

}  // namespace graphtap::gpu
