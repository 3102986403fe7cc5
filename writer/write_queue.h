#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "graphtap/writer/options.h"
#include "writer/segment_writer.h"

namespace graphtap {

// A bounded queue of frames, and the thread that drains it into segments. Only that thread touches
// the disk, so no caller waits for one longer than it chooses to. Thread-safe.
class WriteQueue {
 public:
  WriteQueue(std::unique_ptr<SegmentWriter> segments, WriterOptions options);
  ~WriteQueue();

  // Queues a record, or drops and counts it.
  absl::Status Push(absl::string_view payload);

  // The same for an event from EncodeMessage, which gets the next sequence number. A failure starts
  // a sync, and has room in the queue when other records have none.
  absl::Status PushMessage(std::string& event, bool is_failure);

  // Counts failed syncs and abandoned writes. Note it before pushing, for Commit.
  uint64_t faults() const { return faults_.load(); }

  // Waits until all that was pushed is as durable as the options say, or at least as `floor`.
  absl::Status Commit(uint64_t faults_before, Durability floor = Durability::kBuffered);

  absl::Status Close();
  WriterStats stats() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Frames {
    void Add(absl::string_view payload);
    absl::string_view view() const { return {memory.data(), size}; }

    std::vector<char> memory;
    size_t size = 0;
  };
  struct Loss {
    uint64_t records = 0;
    absl::Time first;
    absl::Time last;
  };

  absl::Status WaitForRoom(Lock& lock, size_t payload_bytes, bool is_failure);
  void Enqueue(absl::string_view payload);
  void Wake();
  absl::Status Drop(uint64_t records, const absl::Status& cause);
  void EnqueueLoss();
  void SetHealth(const absl::Status& health);

  // On the writing thread.
  void Drain();
  void WaitForWork(Lock& lock, bool was_busy);
  void WriteBatch(Lock& lock);
  void WriteWithRetries(Lock& lock, absl::string_view frames);

  const WriterOptions options_;
  std::unique_ptr<SegmentWriter> segments_;
  Frames batch_;

  mutable std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable progress_;
  Frames queued_;
  // These three count records since the start.
  uint64_t pushed_ = 0;
  uint64_t written_ = 0;
  uint64_t synced_ = 0;
  std::atomic<uint64_t> faults_ = 0;
  uint64_t sequence_;
  bool is_asleep_ = false;  // The writing thread will not look again by itself.
  bool is_urgent_ = false;
  bool wants_sync_ = false;
  bool is_closing_ = false;
  absl::Status health_;
  absl::Status last_fault_;
  Loss loss_;
  WriterStats stats_;
  std::thread thread_;
};

}  // namespace graphtap
