#pragma once

#include <atomic>

#include <absl/time/time.h>

#include "graphtap/base/mutex.h"
#include "store/settings.h"

namespace graphtap {

// Runs a profile's credential_process, and keeps what it gives until shortly before that expires.
// Thread-safe.
class CredentialProcess {
 public:
  // Once `cancelled` is set, a command that is running is killed. It may be null.
  explicit CredentialProcess(const std::atomic<bool>* cancelled) : cancelled_(cancelled) {}

  // Returns the credentials, and runs `command` if they need renewing. No error quotes the command
  // or its output, since either may hold secrets.
  absl::StatusOr<Credentials> Get(const std::string& command) ABSL_LOCKS_EXCLUDED(mutex_);

  // Makes the next Get() run the command again. Call it when the store refuses the credentials.
  void Forget() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  absl::Status Renew(const std::string& command) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::atomic<bool>* const cancelled_;
  Mutex mutex_;
  std::string command_ ABSL_GUARDED_BY(mutex_);  // The one that gave `credentials_`.
  Credentials credentials_ ABSL_GUARDED_BY(mutex_);
  absl::Time renewal_ ABSL_GUARDED_BY(mutex_);
  absl::Time expiry_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
