#include "runtime/device/command_queue.h"

#include "base/status.h"
#include "graphtap/base/clock.h"
#include "runtime/device/spare_streams.h"

namespace graphtap::gpu {
namespace {

constexpr size_t kCommandsInBatch = 1024;
// An idle device is given this many at once, to work on while the host gathers the rest.
constexpr size_t kCommandsInFirstBatch = 8;
// This bound keeps the host from running far past a timeout.
constexpr int kMaxBatchesUnderWay = 8;
constexpr size_t kMaxCachedBatches = 64;

}  // namespace

absl::Status CommandQueue::BeginStep(Profiler* profiler) {
  profiler_ = profiler;
  status_ = absl::OkStatus();
  if (stream_ == nullptr) stream_ = TakeSpareStream(backend_);
  if (stream_ != nullptr) return absl::OkStatus();
  absl::StatusOr<std::unique_ptr<Stream>> opened = backend_.OpenStream(services_);
  if (absl::IsResourceExhausted(opened.status())) {
    services_.free_idle_memory();
    opened = backend_.OpenStream(services_);
  }
  ASSIGN_OR_RETURN(stream_, std::move(opened));
  return absl::OkStatus();
}

void CommandQueue::ReleaseStream() {
  cached_batches_.clear();
  if (stream_ != nullptr && status_.ok()) KeepSpareStream(backend_, std::move(stream_));
  stream_.reset();
}

void CommandQueue::Add(const Command& command, const Node* node) {
  // The end of a batch would make the main work wait for the side stream.
  const bool may_start_early = batches_under_way_ == 0 && !has_side_work_;
  if (batch_.size() == (may_start_early ? kCommandsInFirstBatch : kCommandsInBatch)) EndBatch();
  batch_.push_back(command);
  nodes_.push_back(node);
  has_side_work_ |= command.on_side_stream;
}

void CommandQueue::Hold(Tensor tensor) {
  if (has_side_work_) held_.push_back(std::move(tensor));
  if (held_.size() == kCommandsInBatch) EndBatch();
}

void CommandQueue::EndBatch() {
  if (!batch_.empty() && status_.ok()) {
    status_ = profiler_ != nullptr ? Time() : StartOrReplay();
    ++batches_under_way_;
    if (batches_under_way_ > kMaxBatchesUnderWay) {
      status_.Update(stream_->Wait());
      batches_under_way_ = 1;
    }
  }
  batch_.clear();
  nodes_.clear();
  held_.clear();
  has_side_work_ = false;
}

absl::Status CommandQueue::Wait() {
  EndBatch();
  if (batches_under_way_ > 0) {
    batches_under_way_ = 0;
    ++backend_.waits;
    status_.Update(stream_->Wait());
  }
  return status_;
}

absl::Status CommandQueue::StartOrReplay() {
  if (!may_replay_) return stream_->Start(batch_);
  // A graph must not outlive its memory, even if other memory comes to have the same address.
  const int64_t frees = backend_.frees;
  if (frees != frees_) cached_batches_.clear();
  frees_ = frees;
  const auto found = std::ranges::find(cached_batches_, batch_, &CachedBatch::batch);
  if (found == cached_batches_.end()) {
    RETURN_IF_ERROR(stream_->Start(batch_));  // Only what has started in full can be captured.
    if (cached_batches_.size() == kMaxCachedBatches) cached_batches_.pop_back();
    cached_batches_.push_front({batch_});
    return absl::OkStatus();
  }
  cached_batches_.splice(cached_batches_.begin(), cached_batches_, found);
  if (!found->was_captured) {
    found->was_captured = true;
    absl::StatusOr<std::unique_ptr<Replay>> replay = stream_->Capture(batch_);
    if (replay.ok()) {
      found->replay = *std::move(replay);
    } else {  // A library may have chosen an algorithm that cannot be captured.
      services_.warn(
          absl::StrCat("part of a step cannot be captured as a CUDA graph, so it runs "
                       "more slowly: ",
                       replay.status().message()));
    }
  }
  if (found->replay == nullptr) return stream_->Start(batch_);
  ++backend_.replays;
  return found->replay->Start();
}

absl::Status CommandQueue::Time() {
  const absl::Duration start = SystemClock().Elapsed();
  ASSIGN_OR_RETURN(const std::vector<Interval> intervals, stream_->Time(batch_));
  for (size_t i = 0; i < batch_.size(); ++i) {
    Span span{Span::Kind::kGpu, start + intervals[i].begin, intervals[i].end - intervals[i].begin};
    if (const auto* const copy = std::get_if<Copy>(&batch_[i].work)) {
      span.kind = copy->to_host ? Span::Kind::kCopyToHost : Span::Kind::kCopyToGpu;
      span.bytes = copy->bytes;
    }
    if (nodes_[i] != nullptr) profiler_->OnSpan(*nodes_[i], span);
  }
  return absl::OkStatus();
}

}  // namespace graphtap::gpu
