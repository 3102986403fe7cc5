#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "graphtap/writer/options.h"

namespace graphtap {

class InFlightFile;
class LastingMemory;

// The numbers are stored.
enum class Activity : uint8_t {
  kNone = 0,
  kLoading = 1,
  kStep = 2,
  kWaitingRequest = 3,
  kRunningRequest = 4,
  kSuspected = 5,  // Not work: the job was to blame for the last unclean exits.
  kUnwritten = 6,  // Nor this: the job has records that are not in its files.
};

// What was going on when a daemon died.
struct UncleanExit {
  struct Entry {
    Activity activity;
    std::string job;
    std::string request_id;
  };

  bool happened = false;
  int signal = 0;        // If the daemon saw it come.
  bool is_exact = true;  // If not, `in_flight` is as it was up to a tenth of a second earlier.
  std::vector<Entry> in_flight;
  std::map<std::string, int> strikes;  // For how many such exits in a row each job is to blame.
};

// A table of what the daemon is doing, and of the records that it has yet to write. It costs no
// system call to keep up, and outlives the process however that ends: it is in LastingMemory, with
// a copy in an InFlightFile. A process may have one at a time. Thread-safe.
class InFlight {
 public:
  class Mark;

  // Takes over the table, and says in `last_exit` what it held. UNAVAILABLE if a daemon is using
  // it. With an empty path, the table ends with the process.
  static absl::StatusOr<std::unique_ptr<InFlight>> Open(const std::string& path, size_t capacity,
                                                        UncleanExit& last_exit);

  // Makes the exit a clean one. The table stays only for unwritten records or blame. Every mark
  // must be gone.
  ~InFlight();

  // In a full table, the mark does nothing.
  Mark Add(Activity activity, absl::string_view job, absl::string_view request_id = "",
           int strikes = 0);

  // Call every second or so. Work that outlasts it is suspect if the process is then killed.
  void NoteAlive();

  // Counts the coming exit against the job that this thread is working for, though it will be
  // clean.
  void BlameRunningJob();

  // For each job that has one, the age of its oldest load, step or running request.
  std::map<std::string, absl::Duration> RunningAges() const;

  // By job. They stay in the table, across exits, until a writer has recorded them.
  std::map<std::string, UnwrittenRecords> ListUnwritten() const;
  UnwrittenRecords FindUnwritten(const std::string& job) const;
  void SetUnwritten(const std::string& job, const UnwrittenRecords& records);

  // Whether it would outlive the process.
  bool lasts() const;

  struct Slot;
  struct Header;

 private:
  InFlight();

  Slot* TakeSlot(absl::string_view job);
  std::string Snapshot() const;

  std::unique_ptr<LastingMemory> memory_;
  std::unique_ptr<InFlightFile> file_;
  Header* header_ = nullptr;
  std::span<Slot> slots_;
  mutable std::mutex mutex_;
  std::vector<Slot*> free_;
  std::map<std::string, Slot*> unwritten_;
  bool has_blame_ = false;
};

// One entry of the table, for as long as this lives.
class InFlight::Mark {
 public:
  Mark() = default;
  Mark(Mark&& other) noexcept : table_(other.table_), slot_(std::exchange(other.slot_, nullptr)) {}
  Mark& operator=(Mark other) noexcept {
    std::swap(table_, other.table_);
    std::swap(slot_, other.slot_);
    return *this;
  }
  ~Mark();

  // A crash on this thread is blamed on the job while its activity is a running one.
  void Set(Activity activity);

 private:
  friend class InFlight;

  InFlight* table_ = nullptr;
  Slot* slot_ = nullptr;
};

}  // namespace graphtap
