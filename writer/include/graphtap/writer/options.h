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

// Records that a writer's callers have gone on without, and that its files neither hold nor count.
struct UnwrittenRecords {
  uint64_t count = 0;
  uint64_t last_sequence = 0;
  absl::Time first;
  absl::Time last;
};

struct WriterOptions {
  Durability durability = Durability::kWritten;

  // A segment ends before it would pass either. A larger record gets a segment to itself.
  uint64_t max_segment_bytes = uint64_t{64} << 20;
  absl::Duration max_segment_age = absl::Hours(1);

  // How long a call waits for a stalled or full disk before it returns an error. Its records stay
  // in the queue, and once that is full, further ones are dropped and counted.
  absl::Duration write_timeout = absl::Milliseconds(100);
  size_t queue_bytes = size_t{8} << 20;

  // For each node of a StepWriter. Further prints are dropped and counted. 0 means no limit.
  uint64_t max_prints_per_second = 0;

  // Called with an error when writing fails, stalls or starts to drop records, and with OK when it
  // works again. It is called on any thread, and must not use the writer.
  std::function<void(const absl::Status&)> on_health_change;

  // Called, like the one above, each time that there are more or fewer unwritten records. A program
  // that keeps the last such value past its own death gives it to the run's next writer as
  // `earlier_loss`, which is then recorded.
  std::function<void(const UnwrittenRecords&)> on_unwritten;
  UnwrittenRecords earlier_loss;

  // All three must outlive the writer.
  Retention* retention = nullptr;
  FileSystem* files = &LocalFileSystem();
  const Clock* clock = &SystemClock();
};

// The counts are since the writer was opened.
struct WriterStats {
  uint64_t values = 0;   // Queued, of every kind.
  uint64_t prints = 0;   // Queued.
  uint64_t asserts = 0;  // These three count a failure even if its record was dropped.
  uint64_t numerics_failures = 0;
  uint64_t errors = 0;
  uint64_t dropped_records = 0;
  uint64_t lapses = 0;  // Acknowledgements that could not wait for their records.
  absl::Status health;  // Why the disk is failing or stalled now, if it is.
};

}  // namespace graphtap
