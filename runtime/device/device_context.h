#pragma once

#include <deque>
#include <functional>

#include "graphtap/base/mutex.h"
#include "runtime/device/command_queue.h"
#include "runtime/device/memory_pool.h"
#include "runtime/device/variables.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/device_storage.h"

namespace graphtap::gpu {

// Holds what one running step has of a device: a stream, memory, and the reports that it has put
// off. It is kept for later steps, and gives up its memory when another context runs short. One
// thread at a time may use it.
class DeviceContext final : public DeviceStorage, public StepDevice {
 public:
  DeviceContext(Backend& backend, VariableLock& variable_lock, const SessionOptions& options);
  DeviceContext(const DeviceContext&) = delete;
  ~DeviceContext();

  // Runs one step's `work`, inside which the methods below may be called. The device has finished
  // when this returns. A BufferPool must be in scope.
  absl::Status Run(Step& step, absl::FunctionRef<absl::Status()> work) ABSL_LOCKS_EXCLUDED(mutex_);

  // While it lives, new tensors that fit the device are made there.
  class OpScope {
   public:
    // Work on the side stream may overlap with later ops, so it must call KeepAlive() on all that
    // it reads.
    OpScope(DeviceContext& device_context, const Node& node, bool on_side_stream = false);
    OpScope(const OpScope&) = delete;
    ~OpScope();

   private:
    DeviceContext& device_context_;
  };

  // Returns the context whose OpScope this thread is in.
  static DeviceContext& Current();

  // Returns the context of a step that runs on a device.
  static DeviceContext& Of(const Step& step) { return *static_cast<DeviceContext*>(step.device()); }

  void KeepAlive(const Tensor& tensor);
  void Add(const decltype(Command::work)& work);

  absl::StatusOr<Tensor> Allocate(DType dtype, Shape shape, int64_t size) override;
  void Move(const Shape& shape, const Tensor* from, const View& from_view, Tensor& to,
            const View& to_view) override;

  // These copy a tensor to the device or to the host, and return it as it is if it is there
  // already. Download() waits, while the tensor from Fetch() has no values until the next
  // Synchronize(). `node` names the copy in a profile.
  absl::StatusOr<Tensor> Upload(const Tensor& tensor, const Node* node);
  absl::StatusOr<Tensor> Fetch(const Tensor& tensor, const Node* node);
  absl::StatusOr<Tensor> Download(const Tensor& tensor, const Node* node);

  absl::Status Synchronize();

  // A print or a check whose values are still on their way.
  struct Report {
    const Node* node = nullptr;
    bool can_fail = false;
    std::function<absl::Status()> make;
  };

  // Reports are made in order, up to the first that fails. Call these outside any OpScope.
  absl::Status Submit(Report report, bool may_wait);
  absl::Status MakeReports();
  absl::Status MakeReportsThatCanFail();

  // Makes the waiting reports and releases the variables if a step has held them for long.
  absl::Status Poll() override;

  VariableLease& variables() { return variables_; }

  // Frees the stream and the memory, unless a step is running. Any thread may call it.
  void ReleaseResources() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct PendingDownload {
    Tensor tensor;
    uint64_t offset;
    Copy copy;
  };

  // Frees all that the process's idle contexts hold.
  static void ReleaseIdleContexts();

  void SetRunning(bool is_running) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status RunAndFinish(Step& step, absl::FunctionRef<absl::Status()> work);

  // Reserves room in one half of the staging memory, for as much of `bytes` as fits, and returns
  // the copy that uses it.
  absl::StatusOr<Copy> Stage(bool to_host, Address device, uint64_t bytes);

  Backend& backend_;
  const uint64_t max_bytes_;

  // While a step runs, all the fields below are its thread's. Between steps another thread may free
  // the stream and the memory, and it holds the mutex for that, so that no step can begin.
  Mutex mutex_;
  bool is_running_ ABSL_GUARDED_BY(mutex_) = false;

  MemoryPool memory_;
  CommandQueue queue_;
  VariableLease variables_;
  Step* step_ = nullptr;
  const Node* node_ = nullptr;
  bool on_side_stream_ = false;
  std::vector<Tensor> kept_alive_;
  std::array<uint64_t, 2> staged_bytes_{};
  std::vector<PendingDownload> pending_downloads_;
  std::deque<Report> reports_;
  bool is_reporting_ = false;
  std::optional<absl::Duration> deferring_since_;
};

}  // namespace graphtap::gpu
