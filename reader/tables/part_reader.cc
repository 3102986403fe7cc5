#include <deque>
#include <thread>

#include "base/background_thread.h"
#include "base/shortage.h"
#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/mutex.h"
#include "reader/tables/table_source.h"

namespace graphtap {
namespace {

// A part that is not yet needed is read only until this much waits in all.
constexpr size_t kMaxReadAheadBytes = 64 * kMiB;

constexpr absl::Duration kProgressPeriod = absl::Milliseconds(100);

class ThreadedPartReader final : public PartReader {
 public:
  explicit ThreadedPartReader(std::shared_ptr<const TableSource> source)
      : source_(std::move(source)), parts_(source_->parts) {}

  ~ThreadedPartReader() override {
    const MutexLock lock(mutex_);
    is_cancelled_ = true;
    changed_.SignalAll();
  }

  absl::StatusOr<std::shared_ptr<const ColumnData>> Next() override {
    if (!std::exchange(has_started_, true)) RETURN_IF_ERROR(Start());
    while (true) {
      ASSIGN_OR_RETURN(const std::optional<Piece> piece, Take());
      if (!piece) return unreadable_.ok() ? absl::StatusOr<Rows>(nullptr) : unreadable_;
      RETURN_IF_ERROR(ReportProgress(piece->notices));
      if (piece->rows != nullptr) return piece->rows;
    }
  }

 private:
  using Rows = std::shared_ptr<const ColumnData>;

  struct Piece {
    size_t bytes() const { return (rows != nullptr ? rows->bytes : 0) + kKiB * notices.size(); }

    std::vector<Notice> notices;
    Rows rows;
  };

  struct Part {
    std::deque<Piece> pieces;
    std::optional<absl::Status> end;
  };

  class Sink final : public PartSink {
   public:
    Sink(ThreadedPartReader* reader, size_t part) : reader_(*reader), part_(part) {}

    absl::Status Report(std::span<const Notice> notices) override {
      if (!notices.empty()) return reader_.Put(part_, {{notices.begin(), notices.end()}});
      return reader_.is_cancelled_ ? absl::CancelledError() : absl::OkStatus();
    }
    absl::Status Emit(Rows rows) override { return reader_.Put(part_, {.rows = std::move(rows)}); }

   private:
    ThreadedPartReader& reader_;
    const size_t part_;
  };

  absl::Status Start() {
    RETURN_IF_ERROR(ReportProgress(source_->notices));
    workers_.resize(std::min(std::max<size_t>(source_->options.threads, 1), source_->parts));
    for (std::jthread& worker : workers_) RETURN_IF_ERROR(StartThread(worker, [this] { Work(); }));
    return absl::OkStatus();
  }

  absl::Status ReportProgress(std::span<const Notice> notices) {
    for (const Notice& notice : notices) {
      if (notice.type == Notice::Type::kUnreadable)
        unreadable_.Update(absl::UnavailableError(notice.ToString()));
    }
    const absl::Duration now = SystemClock().Elapsed();
    if (!source_->options.on_progress || (notices.empty() && now < next_progress_))
      return absl::OkStatus();
    next_progress_ = now + kProgressPeriod;
    return source_->options.on_progress(notices);
  }

  // Returns an empty piece if it has waited for a while, and nothing at the end.
  absl::StatusOr<std::optional<Piece>> Take() ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    while (current_ < parts_.size()) {
      Part& part = parts_[current_];
      if (!part.pieces.empty()) {
        std::optional<Piece> piece = std::move(part.pieces.front());
        part.pieces.pop_front();
        waiting_bytes_ -= piece->bytes();
        changed_.SignalAll();
        return piece;
      }
      if (part.end) {
        RETURN_IF_ERROR(*part.end);
        ++current_;
        changed_.SignalAll();
      } else if (!changed_.WaitFor(mutex_, kProgressPeriod)) {
        return Piece();
      }
    }
    return std::nullopt;
  }

  // The part that is being taken never waits behind the others, or nothing would make room.
  absl::Status Put(size_t part, Piece piece) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    waiting_bytes_ += piece.bytes();
    parts_[part].pieces.push_back(std::move(piece));
    changed_.SignalAll();
    while (!is_cancelled_ && waiting_bytes_ > kMaxReadAheadBytes &&
           (part != current_ || !parts_[part].pieces.empty())) {
      changed_.Wait(mutex_);
    }
    return is_cancelled_ ? absl::CancelledError() : absl::OkStatus();
  }

  void Work() ABSL_LOCKS_EXCLUDED(mutex_) {
    BlockSignalsOnThisThread();
    for (size_t part = next_part_++; part < source_->parts && !is_cancelled_; part = next_part_++) {
      Sink sink(this, part);
      const absl::Status status = CatchShortage([&] { return source_->read_part(part, sink); });
      const MutexLock lock(mutex_);
      parts_[part].end = status;
      changed_.SignalAll();
    }
  }

  const std::shared_ptr<const TableSource> source_;

  // Only the caller of Next() uses these.
  bool has_started_ = false;
  absl::Status unreadable_;
  absl::Duration next_progress_ = SystemClock().Elapsed() + kProgressPeriod;

  Mutex mutex_;
  CondVar changed_;
  std::vector<Part> parts_ ABSL_GUARDED_BY(mutex_);
  size_t current_ ABSL_GUARDED_BY(mutex_) = 0;  // The part that Next() takes from.
  size_t waiting_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<size_t> next_part_ = 0;
  std::atomic<bool> is_cancelled_ = false;

  std::vector<std::jthread> workers_;  // Last, so that they end before the rest is destroyed.
};

}  // namespace

std::unique_ptr<PartReader> PartReader::Create(std::shared_ptr<const TableSource> source) {
  return std::make_unique<ThreadedPartReader>(std::move(source));
}

}  // namespace graphtap
