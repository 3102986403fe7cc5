#pragma once

#include <string>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "base/descriptor.h"

namespace graphtap {

// One descriptor that becomes readable when a directory changes or an alarm is due.
class Watcher {
 public:
  struct Change {
    const std::string& key;
    absl::string_view name;
    bool is_content = false;  // A write to the file, rather than a change to the directory.
  };

  // Where inotify is not available, only the alarm works.
  static absl::StatusOr<Watcher> Create(bool use_inotify);

  // Does nothing once the system's limit on watches is reached.
  void Watch(const std::string& directory, const std::string& key);

  void SetAlarm(absl::Duration from_now);

  // Reports changes so far. Returns false if the kernel's queue overflowed and some are missing.
  bool Drain(absl::FunctionRef<void(const Change&)> on_change);

  int descriptor() const { return epoll_.get(); }

 private:
  Watcher() = default;

  Descriptor epoll_;
  Descriptor timer_;
  Descriptor inotify_;
  absl::flat_hash_map<int, std::string> keys_;
};

}  // namespace graphtap
