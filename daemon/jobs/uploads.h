#pragma once

#include <atomic>
#include <map>

#include "daemon/config/config.h"
#include "graphtap/base/mutex.h"
#include "graphtap/writer/uploader.h"

namespace graphtap {
namespace proto {
class UploadStatus;
}

// The daemon's uploader, and a count of the segments that retention had to delete before they were
// uploaded. Thread-safe.
class Uploads {
 public:
  // The config must ask for uploads.
  explicit Uploads(const Config& config);
  ~Uploads();

  // Makes retention spare what is not yet uploaded. This object must outlive the Retention.
  void Protect(RetentionOptions& retention);

  void Start() { uploader_.Start(); }

  // Uploads what is left, for up to `timeout`. Whatever it does not send, the next start does.
  void Finish(absl::Duration timeout);

  // For each run with losses since the last call, a line that describes them.
  std::map<std::string, std::string> TakeLosses();

  void Describe(proto::UploadStatus& status) const;

 private:
  struct Loss {
    uint64_t segments = 0;
    std::string first;
    std::string last;
    std::string reason;
  };

  const std::string destination_;
  std::atomic<bool> is_cancelled_ = false;
  const std::unique_ptr<FileSystem> store_;
  Uploader uploader_;

  Mutex mutex_;
  std::map<std::string, Loss> losses_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> lost_segments_ = 0;
};

}  // namespace graphtap
