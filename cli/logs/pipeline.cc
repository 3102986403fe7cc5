#include "cli/logs/pipeline.h"

#include <condition_variable>
#include <thread>

#include "base/cores.h"
#include "base/spin.h"
#include "base/status.h"
#include "base/units.h"

namespace graphtap {
namespace {

// A batch with a larger record is finished before the next is read, so only one is in memory.
constexpr size_t kMaxSharedBatchBytes = 4 * kMiB;

constexpr std::chrono::microseconds kUsualTurn(300);

// Workers take turns to read a batch, format side by side, and take turns again to write.
class Pipeline {
 public:
  Pipeline(LogReader& reader, Output output, Reporter& reporter)
      : reader_(reader), output_(output), reporter_(reporter) {}

  void Work(const Formatter& shared_format) {
    const Formatter format = shared_format;  // NOLINT(performance-unnecessary-copy-initialization)
    Batch batch;
    std::string out;
    while (true) {
      std::unique_lock reading(read_mutex_, std::defer_lock);
      if (!SpinUntil(kUsualTurn, [&] { return reading.try_lock(); })) reading.lock();
      if (is_done_ || !reader_.Next(batch)) break;
      const uint64_t ticket = tickets_++;
      const bool is_large = batch.records.buffer.size() > kMaxSharedBatchBytes;
      if (!is_large) reading.unlock();

      out.clear();
      absl::Status status = format(batch, out);
      SpinUntil(kUsualTurn, [&] { return turn_ == ticket; });
      std::unique_lock writing(write_mutex_);
      turn_changed_.wait(writing, [&] { return turn_ == ticket; });
      if (status_.ok()) {
        reporter_.Report(batch);
        status_ = WriteOutput(out, output_);
        status_.Update(status);
      }
      if (!status_.ok()) is_done_ = true;
      ++turn_;
      turn_changed_.notify_all();
      if (is_large) {
        batch = Batch();
        out = std::string();
      }
    }
  }

  const absl::Status& status() const { return status_; }

 private:
  LogReader& reader_;
  const Output output_;
  Reporter& reporter_;
  std::mutex read_mutex_;
  uint64_t tickets_ = 0;
  std::mutex write_mutex_;
  std::condition_variable turn_changed_;
  std::atomic<uint64_t> turn_ = 0;
  std::atomic<bool> is_done_ = false;
  absl::Status status_;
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
