#pragma once

#include <atomic>
#include <mutex>

#include <absl/time/time.h>

#include "store/settings.h"

namespace graphtap {

// Runs a profile's credential_process, and keeps what it gives until shortly before that expires.
// Thread-safe.
class CredentialProcess {
 public:
  // Once `cancelled` is set, a command that is running is killed. It may be null.
  explicit CredentialProcess(const std::atomic<bool>* cancelled) : cancelled_(cancelled) {}

  // No error quotes the command or its output, since either may hold secrets.
  absl::StatusOr<Credentials> Get(const std::string& command);

  // For when the store has refused the credentials. The next Get() runs the command again.
  void Forget();

 private:
  absl::Status Renew(const std::string& command);

  const std::atomic<bool>* const cancelled_;
  std::mutex mutex_;
  std::string command_;  // The one that gave `credentials_`.
  Credentials credentials_;
  absl::Time renewal_;
  absl::Time expiry_;
};

}  // namespace graphtap
