#pragma once

#include <cstdint>
#include <functional>

#include <absl/status/status.h>
#include <absl/time/time.h>

#include "graphtap/base/clock.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

class Retention;

// What a record survives once the call that acknowledges it has returned.
enum class Durability : uint8_t {
  kBuffered,  // Nothing until the flush, which comes within 100 ms.
  kWritten,   // The death of the process.
  kSynced,    // Power loss. Concurrent calls share one sync.
};

// The records that would be lost without trace if the process died now. Their callers have stopped
// waiting for them, and the files hold neither the records nor a count of them.
struct UnwrittenRecords {
  uint64_t count = 0;
  uint64_t last_sequence = 0;  // The highest sequence number that the writer has used.
  absl::Time first;            // When the count rose above zero.
  absl::Time last;             // When the count last rose.
};

struct WriterOptions {
  Durability durability = Durability::kWritten;

  // A segment ends before it would pass either limit. A record that is larger than
  // `max_segment_bytes` gets a segment to itself.
  uint64_t max_segment_bytes = uint64_t{64} << 20;
  absl::Duration max_segment_age = absl::Hours(1);

  // How long a call waits for a stalled or full disk before it returns an error. Its records stay
  // in the queue, and once that is full, further ones are dropped and counted.
  absl::Duration write_timeout = absl::Milliseconds(100);
  size_t queue_bytes = size_t{8} << 20;

  // If another writer has the run, this one writes files of its own beside that one's, as
  // TensorBoard's writers do. Those files rotate, but retention and uploads leave them alone.
  bool may_share_run = false;

  // Limits the prints of each node. Further prints are dropped and counted. 0 means no limit.
  uint64_t max_prints_per_second = 0;

  // Called with an error when writing fails, stalls or starts to drop records, and with OK when it
  // works again. It is called on any thread, and must not use the writer.
  std::function<void(const absl::Status&)> on_health_change;

  // Called each time the number of unwritten records changes, under the same rules as
  // `on_health_change`. A program can save the last value where it survives a crash, and pass it to
  // the run's next writer as `earlier_loss`. That writer then records the loss.
  std::function<void(const UnwrittenRecords&)> on_unwritten;
  UnwrittenRecords earlier_loss;

  // All three must outlive the writer.
  Retention* retention = nullptr;
  FileSystem* files = &LocalFileSystem();
  const Clock* clock = &SystemClock();
};

// The counts are since the writer was opened.
struct WriterStats {
  uint64_t values = 0;   // Values of every kind that were queued.
  uint64_t prints = 0;   // Prints that were queued.
  uint64_t asserts = 0;  // These three count a failure even if its record was dropped.
  uint64_t numerics_failures = 0;
  uint64_t errors = 0;
  uint64_t dropped_records = 0;
  uint64_t lapses = 0;  // Calls that returned before their records were known to be durable.
  absl::Status health;  // Why the disk is failing or stalled now, if it is.
};

}  // namespace graphtap
