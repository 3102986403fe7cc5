#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <absl/time/time.h>

#include "graphtap/base/mutex.h"
#include "store/credential_process.h"
#include "store/settings.h"

namespace graphtap {

struct StoreLibraries;

struct StoreReply {
  int status = 0;
  std::string body;
  std::string etag;
  std::string content_range;
  std::string region;  // Where the bucket is, if the store says.
};

struct StoreRequest {
  const char* method = "GET";
  ObjectName object;
  std::map<std::string, std::string> query;
  std::string range;  // "FIRST-LAST".
  absl::string_view body;

  // S3 can fail after its status line has said 200, and then sends an error or nothing as the body.
  // So this function checks each successful reply. It returns what is wrong with it, or "".
  std::function<std::string(const StoreReply&)> find_fault;
};

// Signs and sends S3 requests, over connections that it keeps. Thread-safe.
class StoreClient {
 public:
  explicit StoreClient(const std::atomic<bool>* cancelled)
      : cancelled_(cancelled), credential_process_(cancelled) {}

  // Sends a request, and retries for about two seconds while the failure is UNAVAILABLE. A body
  // goes with its checksums, which the store verifies. An error does not name the object.
  absl::StatusOr<StoreReply> Send(const StoreRequest& request) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;  // A libcurl handle, with its connection.

  absl::StatusOr<StoreReply> SendOnce(const StoreRequest& request, const StoreSettings& settings)
      ABSL_LOCKS_EXCLUDED(mutex_);
  Handle TakeHandle(const StoreLibraries& libraries) ABSL_LOCKS_EXCLUDED(mutex_);
  bool is_cancelled() const { return cancelled_ != nullptr && *cancelled_; }

  const std::atomic<bool>* const cancelled_;
  CredentialProcess credential_process_;
  Mutex mutex_;
  std::vector<Handle> idle_ ABSL_GUARDED_BY(mutex_);

  // After one request has given up, the next ones fail at once with its error, for a short while.
  absl::Status outage_ ABSL_GUARDED_BY(mutex_);
  absl::Duration outage_until_ ABSL_GUARDED_BY(mutex_) = -absl::InfiniteDuration();
};

}  // namespace graphtap
