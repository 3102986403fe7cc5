#pragma once

#include <list>

#include "graphtap/runtime/session.h"
#include "runtime/device/backend/backend.h"

namespace graphtap::gpu {

// Gathers a stream's commands into batches. A batch that comes a second time is captured, and from
// then on replayed. So whatever part of a step has fixed shapes becomes a CUDA graph, and nothing
// needs to know beforehand which part that is.
//
// After an error it drops all commands, and Wait gives that error, until the next BeginStep.
class CommandQueue {
 public:
  CommandQueue(Backend& backend, const Services& services, bool may_replay)
      : backend_(backend), services_(services), may_replay_(may_replay) {}
  CommandQueue(const CommandQueue&) = delete;
  ~CommandQueue() { ReleaseStream(); }

  // Gets a stream if it has none. With a profiler, each command is timed and nothing is replayed.
  absl::Status BeginStep(Profiler* profiler);

  // Hands the stream on for another queue to use. Call it only between steps.
  void ReleaseStream();

  // Appends a command. `node` names it in a profile, and may be null.
  void Add(const Command& command, const Node* node);

  // Keeps a tensor from being overwritten or reused until the side stream has done the commands so
  // far.
  void Hold(Tensor tensor);
  bool has_side_work() const { return has_side_work_; }

  absl::Status Wait();
  const absl::Status& status() const { return status_; }

  char* staging() { return stream_->staging(); }

 private:
  struct CachedBatch {
    std::vector<Command> batch;
    std::unique_ptr<Replay> replay;
    bool was_captured = false;
  };

  void EndBatch();
  absl::Status StartOrReplay();
  absl::Status Time();

  Backend& backend_;
  const Services services_;
  std::unique_ptr<Stream> stream_;
  const bool may_replay_;
  Profiler* profiler_ = nullptr;
  absl::Status status_;
  std::vector<Command> batch_;
  std::vector<const Node*> nodes_;
  std::vector<Tensor> held_;
  bool has_side_work_ = false;
  int batches_under_way_ = 0;
  std::list<CachedBatch> cached_batches_;  // The most recently used is first.
  int64_t frees_ = 0;  // This was the backend's count of frees when the cache was last emptied.
};

}  // namespace graphtap::gpu
