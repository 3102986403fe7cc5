#include "cli/logs/pipeline.h"

#include <atomic>
#include <thread>

#include "base/cores.h"
#include "base/spin.h"
#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/mutex.h"

namespace graphtap {
namespace {

// A batch with a larger record is finished before the next is read, so only one is in memory.
constexpr size_t kMaxSharedBatchBytes = 4 * kMiB;

// A worker's turn usually comes within this time, which is too soon to be worth sleeping for.
constexpr std::chrono::microseconds kUsualTurn(300);

// Like MutexLock, but spins for a usual turn before it sleeps.
class ABSL_SCOPED_LOCKABLE SpinningLock {
 public:
  explicit SpinningLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    if (!SpinUntil(kUsualTurn, [&] { return mutex.try_lock(); })) mutex.lock();
  }
  SpinningLock(const SpinningLock&) = delete;
  ~SpinningLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

// Workers take turns to read a batch, format their batches side by side, and take turns again to
// write. Batches are numbered as they are read, and written in that order.
class Pipeline {
 public:
  Pipeline(LogReader& reader, Output output, Reporter& reporter)
      : reader_(&reader), output_(output), reporter_(reporter) {}

  // Prints batches until the log ends or any worker fails.
  void Work(const Formatter& shared_format) ABSL_LOCKS_EXCLUDED(read_mutex_, write_mutex_) {
    const Formatter format = shared_format;  // NOLINT(performance-unnecessary-copy-initialization)
    Batch batch;
    std::string out;
    while (true) {
      uint64_t number = 0;
      {
        const SpinningLock lock(read_mutex_);
        if (has_failed_ || !reader_->Next(batch)) return;
        number = batches_read_++;
        if (batch.records.buffer.size() > kMaxSharedBatchBytes) {
          Print(number, format, batch, out);
          batch = Batch();
          out.shrink_to_fit();
          continue;
        }
      }
      Print(number, format, batch, out);
    }
  }

  absl::Status status() ABSL_LOCKS_EXCLUDED(write_mutex_) {
    const MutexLock lock(write_mutex_);
    return status_;
  }

 private:
  // Formats a batch, waits until all earlier ones are written, and writes it. `out` is an empty
  // buffer to work in, and is left empty.
  void Print(uint64_t number, const Formatter& format, const Batch& batch, std::string& out)
      ABSL_LOCKS_EXCLUDED(write_mutex_) {
    const absl::Status formatted = format(batch, out);
    SpinUntil(kUsualTurn, [&] { return batches_written_ == number; });
    const MutexLock lock(write_mutex_);
    while (batches_written_ != number) batch_written_.Wait(write_mutex_);
    if (status_.ok()) {
      reporter_.Report(batch);
      status_ = WriteOutput(out, output_);
      status_.Update(formatted);
    }
    out.clear();
    if (!status_.ok()) has_failed_ = true;
    ++batches_written_;
    batch_written_.SignalAll();
  }

  Mutex read_mutex_;
  LogReader* const reader_ ABSL_PT_GUARDED_BY(read_mutex_);
  uint64_t batches_read_ ABSL_GUARDED_BY(read_mutex_) = 0;

  const Output output_;
  Reporter& reporter_;

  Mutex write_mutex_ ABSL_ACQUIRED_AFTER(read_mutex_);
  CondVar batch_written_;
  absl::Status status_ ABSL_GUARDED_BY(write_mutex_);
  // These two change only under `write_mutex_`, but are also read without it.
  std::atomic<uint64_t> batches_written_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

size_t WorkerCount() { return std::clamp<size_t>(CountCores(), 1, 4); }

absl::Status PrintLog(const std::string& path, const ReadOptions& options, const Formatter& format,
                      Output output, bool in_parallel, Reporter& reporter) {
  ASSIGN_OR_RETURN(const std::unique_ptr<LogReader> reader, LogReader::Open(path, options));
  Pipeline pipeline(*reader, output, reporter);
  {
    std::vector<std::jthread> helpers(in_parallel ? WorkerCount() - 1 : 0);
    for (std::jthread& helper : helpers) helper = std::jthread([&] { pipeline.Work(format); });
    pipeline.Work(format);
  }
  return pipeline.status();
}

}  // namespace graphtap
