#pragma once

#include <map>
#include <string>
#include <vector>

#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include "graphtap/writer/options.h"

namespace graphtap {

// Records that were dropped for one reason, and that no record has told of yet.
struct Loss {
  void Add(uint64_t count, absl::Time now);
  std::string Describe() const;

  std::string node;  // If the rate limit dropped them.
  std::string cause;
  uint64_t records = 0;
  absl::Time first;
  absl::Time last;
};

// A writer's account of the records that are not in its files. Not thread-safe.
class Losses {
 public:
  // What some frames stand for.
  struct Share {
    uint64_t records = 0;  // Those that a reader shows, and would miss.
    uint64_t told = 0;     // Dropped ones, which LOSS records among the frames tell of.
  };

  // `options` must outlive this. Its earlier loss is the first that is due.
  explicit Losses(const WriterOptions* options);

  // A record has been queued.
  void NoteQueued() { ++queued_; }

  // The disk is in trouble, so callers will not wait for what is queued now.
  void NoteLapse();

  void NoteWritten(Share share);

  // The frames will never be written. What they told of is due again.
  void NoteAbandoned(Share share, absl::string_view cause);

  // Both count one record that was never queued.
  void NoteDropped(absl::string_view cause);
  void NoteOverRate(absl::string_view node);

  // How long until TakeDue() has something.
  absl::Duration TimeLeft() const;

  // The losses to record now. With `is_last`, all of them.
  std::vector<Loss> TakeDue(bool is_last);

  // Tells `on_unwritten`, if the count has changed.
  void Publish(uint64_t last_sequence) {
    if (CountUnwritten() != unwritten_.count) PublishChange(last_sequence);
  }

  uint64_t dropped() const { return dropped_; }
  const Loss& of_disk() const { return of_disk_; }

 private:
  uint64_t CountUnwritten() const {
    return lapsed_ - std::min(lapsed_, dequeued_) + dropped_ - told_;
  }
  void PublishChange(uint64_t last_sequence);

  const WriterOptions& options_;
  Loss earlier_;
  Loss of_disk_;
  std::map<std::string, Loss, std::less<>> of_nodes_;
  absl::Duration nodes_due_at_ = absl::InfiniteDuration();

  // All count from the start. The queue keeps its order, so the first three are also places in it.
  uint64_t queued_ = 0;
  uint64_t lapsed_ = 0;
  uint64_t dequeued_ = 0;
  uint64_t dropped_ = 0;
  uint64_t told_ = 0;
  UnwrittenRecords unwritten_;
};

}  // namespace graphtap
