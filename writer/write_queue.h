#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "graphtap/writer/options.h"
#include "writer/event_encoding.h"
#include "writer/losses.h"
#include "writer/segments/segment_writer.h"

namespace graphtap {

// A bounded queue of frames, and the thread that drains it into segments. Only that thread writes
// to the disk, so no caller waits for one longer than write_timeout. Thread-safe.
class WriteQueue {
 public:
  WriteQueue(std::unique_ptr<SegmentWriter> segments, WriterOptions options);
  ~WriteQueue();

  // For an event with that many values. If the queue stays full, it is dropped and counted. One
  // with no values only repeats others, and is not counted.
  absl::Status Push(absl::string_view payload, uint64_t values);

  // For an event from EncodeMessage, which gets the next sequence number. A failure has room when
  // others have none, and starts a sync.
  absl::Status PushMessage(std::string& event, proto::TypedRecord::Kind kind);

  // Counts a print that the rate limit has dropped.
  void NoteOverRate(absl::string_view node, int64_t step);

  // Counts failed syncs and abandoned writes. Note it before pushing, for Commit.
  uint64_t faults() const { return faults_.load(); }

  // Waits until all that was pushed is as durable as the options say.
  absl::Status Commit(uint64_t faults_before) {
    return options_.durability == Durability::kBuffered ? absl::OkStatus() : Await(faults_before);
  }

  // The same, but at least until it is written.
  absl::Status Await(uint64_t faults_before);

  absl::Status Close();
  WriterStats stats() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Frames {
    void Reserve(size_t payload_bytes);
    void Add(absl::string_view payload);
    absl::string_view view() const { return {memory.data(), size}; }

    std::vector<char> memory;
    size_t size = 0;
    Losses::Share share;
  };

  bool HasRoom(size_t payload_bytes, bool is_failure) const;
  absl::Status MakeRoom(Lock& lock, size_t payload_bytes, bool is_failure);
  void WaitForDisk(Lock& lock, const auto& is_done);
  void Enqueue(absl::string_view payload);
  void EnqueueRecord(absl::string_view payload, uint64_t values);
  void EnqueueOwn(const Message& message);
  void EnqueueLosses(bool is_last);
  void Wake();
  absl::Status Drop(const absl::Status& cause);
  void SetHealth(const absl::Status& health);
  void Tell(const absl::Status& status) const;

  // On the writing thread.
  void Drain();
  void WaitForWork(Lock& lock, bool was_busy);
  void WriteBatch(Lock& lock, Syncer& syncer);
  void WriteWithRetries(Lock& lock);
  void Abandon(Losses::Share share, const absl::Status& cause);
  void Sync(Lock& lock);

  const WriterOptions options_;
  std::unique_ptr<SegmentWriter> segments_;
  const uint64_t max_record_bytes_;
  Frames batch_;
  size_t expected_waiters_ = 0;
  absl::Duration last_sync_time_;

  mutable std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable progress_;
  Frames queued_;
  uint64_t pushed_ = 0;                     // Records since the start.
  std::atomic<uint64_t> acknowledged_ = 0;  // Those written or, at kSynced, synced.
  size_t new_waiters_ = 0;                  // Callers that wait for records in `queued_`.
  std::atomic<uint64_t> faults_ = 0;
  uint64_t sequence_;
  bool is_asleep_ = false;  // The writing thread will not look again by itself.
  std::atomic<bool> is_urgent_ = false;
  bool has_brisk_caller_ = false;  // It waits for each batch, and is soon back with the next.
  bool wants_room_ = false;
  bool wants_sync_ = false;
  bool has_sync_failed_ = false;
  bool is_closing_ = false;
  absl::Status health_;
  absl::Status last_fault_;
  int64_t last_step_;  // For the records that the queue makes itself.
  Losses losses_{&options_};
  WriterStats stats_;
  std::thread thread_;
};

}  // namespace graphtap
