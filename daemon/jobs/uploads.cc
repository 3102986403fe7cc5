#include "daemon/jobs/uploads.h"

#include <filesystem>
#include <future>

#include "daemon/system/log.h"
#include "graphtap/proto/admin.pb.h"
#include "graphtap/store/object_store.h"

namespace graphtap {
namespace {

UploadOptions OptionsFor(const Config& config, FileSystem* store) {
  const auto report = [log = std::make_shared<ThrottledLog>()](const absl::Status& health) {
    if (health.ok()) return log->Write(Severity::kInfo, "upload: works again");
    if (!absl::IsCancelled(health))
      log->Write(Severity::kError, absl::StrCat("upload: will try again: ", health.message()));
  };
  const bool leaves_out_payloads = config.retention.payload_max_age.has_value();
  if (leaves_out_payloads)
    Log(Severity::kInfo, "upload: payloads are left out, since they could not expire in the store");
  return {.destination = config.upload->destination,
          .every = config.upload->every,
          .on_health_change = report,
          .store = store,
          .leaves_out_payloads = leaves_out_payloads};
}

}  // namespace

Uploads::Uploads(const Config& config)
    : destination_(config.upload->destination),
      store_(MakeStoreFileSystem({.cancelled = &is_cancelled_})),
      uploader_(config.logdir, OptionsFor(config, store_.get())) {}

Uploads::~Uploads() { is_cancelled_ = true; }

void Uploads::Protect(RetentionOptions& retention) {
  retention.is_uploaded = std::bind_front(&Uploader::Has, &uploader_);
  retention.on_loss = [this](const std::filesystem::path& path, absl::string_view reason) {
    ++lost_segments_;
    const MutexLock lock(mutex_);
    Loss& loss = losses_[path.parent_path().filename()];
    loss.last = path.filename();
    loss.reason = std::string(reason);
    if (loss.segments == 0) loss.first = loss.last;
    ++loss.segments;
  };
}

void Uploads::Finish(absl::Duration timeout) {
  std::future<absl::Status> upload = std::async(std::launch::async, &Uploader::Upload, &uploader_);
  upload.wait_for(absl::ToChronoNanoseconds(timeout));
  is_cancelled_ = true;
  if (upload.get().ok()) return;
  Log(Severity::kWarning, absl::StrCat("upload: ", uploader_.stats().pending_segments,
                                       " segment(s) are left for the next start"));
}

std::map<std::string, std::string> Uploads::TakeLosses() {
  const MutexLock lock(mutex_);
  std::map<std::string, std::string> lines;
  for (const auto& [run, loss] : std::exchange(losses_, {})) {
    lines[run] = absl::StrCat("retention.", loss.reason, " forced the deletion of ", loss.segments,
                              " segment(s) of ", run, " that were not yet uploaded: ", loss.first,
                              loss.segments > 1 ? " to " + loss.last : "");
  }
  return lines;
}

void Uploads::Describe(proto::UploadStatus& status) const {
  const UploadStats stats = uploader_.stats();
  status.set_destination(destination_);
  status.set_segments(stats.segments);
  status.set_bytes(stats.bytes);
  status.set_failures(stats.failures);
  status.set_pending_segments(stats.pending_segments);
  status.set_lost_segments(lost_segments_);
  status.set_error(std::string(stats.health.message()));
}

}  // namespace graphtap
