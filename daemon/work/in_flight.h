#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "daemon/work/last_exit.h"
#include "graphtap/base/clock.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

class CrashHandler;
class InFlightFile;
class SharedMemory;

// A table of what the daemon is doing, and of the records that it has yet to write. Updating it
// costs no system call, and it outlives the process however that ends: it is in SharedMemory, with
// a copy in an InFlightFile. A process may have one table at a time. Thread-safe.
class InFlight {
 public:
  class Entry;

  // Takes over the table at `path`, and describes what it held in `last_exit`. Returns UNAVAILABLE
  // if a daemon is using it. With an empty path, the table ends with the process.
  static absl::StatusOr<std::unique_ptr<InFlight>> Open(const std::string& path, size_t capacity,
                                                        const Clock* clock, LastExit& last_exit);

  // Marks the exit as clean. The table is kept only if it holds unwritten records, or blames a job.
  // Every entry must have been destroyed.
  ~InFlight();

  // If the table is full, the entry that this returns does nothing.
  Entry Add(Activity activity, absl::string_view job, absl::string_view request_id = "",
            int crash_count = 0) ABSL_LOCKS_EXCLUDED(mutex_);

  // Call this about once a second. If the process is then killed, the next daemon blames the work
  // that had been running for long at the last heartbeat.
  void Heartbeat() ABSL_LOCKS_EXCLUDED(mutex_);

  // Counts the coming exit as a crash of the job that this thread is working for, even though that
  // exit will be clean.
  void BlameRunningJob() ABSL_LOCKS_EXCLUDED(mutex_);

  // For each job that is running something, the age of its oldest load, step or request.
  std::map<std::string, absl::Duration> RunningAges() const ABSL_LOCKS_EXCLUDED(mutex_);

  // A job's unwritten records stay in the table, across exits, until a writer has recorded the
  // loss.
  std::map<std::string, UnwrittenRecords> ListUnwritten() const ABSL_LOCKS_EXCLUDED(mutex_);
  UnwrittenRecords FindUnwritten(const std::string& job) const ABSL_LOCKS_EXCLUDED(mutex_);
  void SetUnwritten(const std::string& job, const UnwrittenRecords& records)
      ABSL_LOCKS_EXCLUDED(mutex_);

  bool outlives_process() const;

 private:
  InFlight(std::unique_ptr<SharedMemory> memory, std::unique_ptr<InFlightFile> file,
           size_t capacity, const Clock* clock);

  int64_t NowNanoseconds() const { return absl::ToInt64Nanoseconds(clock_.Elapsed()); }
  std::span<InFlightSlot> UsedSlots() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  InFlightSlot* TakeSlot(absl::string_view job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FreeSlot(InFlightSlot* slot) ABSL_LOCKS_EXCLUDED(mutex_);
  std::string Snapshot() const ABSL_LOCKS_EXCLUDED(mutex_);

  const Clock& clock_;
  const std::unique_ptr<SharedMemory> memory_;
  const std::unique_ptr<InFlightFile> file_;  // Null if the table has no path.

  mutable Mutex mutex_;
  InFlightHeader* const header_ ABSL_PT_GUARDED_BY(mutex_);

  // An Entry changes its slot's `activity` and `running_since` atomically, without the mutex.
  const std::span<InFlightSlot> slots_;
  std::vector<InFlightSlot*> free_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, InFlightSlot*> unwritten_ ABSL_GUARDED_BY(mutex_);
  bool blames_a_job_ ABSL_GUARDED_BY(mutex_) = false;

  std::unique_ptr<CrashHandler> crash_handler_;
};

// Holds one slot of the table for as long as it lives.
class InFlight::Entry {
 public:
  Entry() = default;
  Entry(Entry&& other) noexcept
      : table_(other.table_), slot_(std::exchange(other.slot_, nullptr)) {}
  Entry& operator=(Entry other) noexcept {
    std::swap(table_, other.table_);
    std::swap(slot_, other.slot_);
    return *this;
  }
  ~Entry();

  // While the activity IsRunning(), a crash on the calling thread is blamed on the entry's job.
  void Set(Activity activity);

 private:
  friend class InFlight;

  InFlight* table_ = nullptr;
  InFlightSlot* slot_ = nullptr;
};

}  // namespace graphtap
