#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "writer/queue/losses.h"
#include "writer/segments/segment_writer.h"
#include "writer/segments/syncer.h"

namespace graphtap {

// The result of one try at writing what is left of a batch.
struct WriteAttempt {
  enum class Next : uint8_t {
    kDone,        // Every frame has been written or abandoned.
    kRetryNow,    // Some frames were written, and a new segment may well take the rest.
    kRetryLater,  // Nothing was written. Wait for `retry_delay` first.
  };

  absl::Status status;
  FrameCounts written;
  std::optional<FrameCounts> abandoned;  // Frames that will never be written, because of `status`.
  Next next = Next::kDone;
  absl::Duration retry_delay;
};

// Takes batches to the disk, and decides what to do when a write or a sync fails. Its calls block
// on the disk, so the caller must hold no lock that others need. Not thread-safe.
//
// Over all the attempts at a batch, the counts of `written` and `abandoned` add up to the batch's.
class BatchWriter {
 public:
  // `files` must outlive this. `on_sync_failure` is called, on any thread, when a sync that
  // StartSync() began has failed.
  BatchWriter(std::unique_ptr<SegmentWriter> segments, FileSystem* files,
              std::function<void(const absl::Status&)> on_sync_failure);

  SegmentWriter& segments() { return *segments_; }

  // Starts on a batch. The memory of `frames` must stay valid until an attempt says kDone. An empty
  // batch still lets the SegmentWriter rotate and check its files.
  void Begin(absl::string_view frames, FrameCounts counts);

  // Tries to write the rest of the batch. If `is_last_try` and no frame gets through, it abandons
  // them all.
  WriteAttempt TryWrite(bool is_last_try);

  // Makes all that was written survive power loss. After a failed sync of either kind, the next
  // write goes to a new segment.
  absl::Status Sync();

  // Starts the same on another thread, and does not wait for it.
  void StartSync();

 private:
  FrameCounts TakeCounts(absl::string_view removed);

  FileSystem& files_;
  std::atomic<bool> has_sync_failed_ = false;  // The thread of `syncer_` sets it too.

  // In this order, the run's lock is released without waiting for a sync that hangs.
  Syncer syncer_;
  const std::unique_ptr<SegmentWriter> segments_;

  // What is left of the batch.
  absl::string_view frames_;
  FrameCounts counts_;
  absl::Duration retry_delay_;
};

}  // namespace graphtap
