#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <absl/time/time.h>

#include "store/credential_process.h"
#include "store/settings.h"

namespace graphtap {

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

  // S3 can fail after its status line has said 200, with an error for a body or with nothing. So a
  // success must also be the reply that was asked for. This says what it lacks, or returns "".
  std::function<std::string(const StoreReply&)> find_fault;
};

// Signs and sends S3 requests, over connections that it keeps. Thread-safe.
class StoreClient {
 public:
  explicit StoreClient(const std::atomic<bool>* cancelled)
      : cancelled_(cancelled), credential_process_(cancelled) {}

  // Tries again, for about two seconds, while the failure is UNAVAILABLE. A body goes with its
  // checksums, which the store verifies. An error does not name the object.
  absl::StatusOr<StoreReply> Send(const StoreRequest& request);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  absl::StatusOr<StoreReply> Try(const StoreRequest& request, const StoreSettings& settings);
  Handle TakeHandle();
  bool is_cancelled() const { return cancelled_ != nullptr && *cancelled_; }

  const std::atomic<bool>* const cancelled_;
  CredentialProcess credential_process_;
  std::mutex mutex_;
  std::vector<Handle> idle_;

  // After one request has given up, the next ones do not each wait as long.
  absl::Status outage_;
  absl::Duration outage_until_ = -absl::InfiniteDuration();
};

}  // namespace graphtap
