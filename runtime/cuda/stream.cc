#include "runtime/cuda/stream.h"

#include "base/overloaded.h"
#include "runtime/cuda/blas.h"
#include "runtime/cuda/dnn.h"
#include "runtime/cuda/kernels.h"

namespace graphtap::gpu {
namespace {

using Event = Owned<cudaEvent_t, cudaEventDestroy>;

class CudaGraph final : public Replay {
 public:
  explicit CudaGraph(cudaStream_t stream) : stream_(stream) {}

  absl::Status Instantiate(cudaGraph_t graph) {
    return Check(cudaGraphInstantiate(executable_.place(), graph, 0), "cudaGraphInstantiate");
  }

  absl::Status Start() override {
    return Check(cudaGraphLaunch(executable_, stream_), "cudaGraphLaunch");
  }

 private:
  cudaStream_t stream_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

// A pair of CUDA streams: the main one, and a side stream for the work of prints and checks.
class CudaStream final : public Stream {
 public:
  explicit CudaStream(const Services& services) : services_(services) {}

  absl::Status Open() {
    RETURN_IF_FAILED(cudaStreamCreateWithFlags, main_.place(), cudaStreamNonBlocking);
    RETURN_IF_FAILED(cudaStreamCreateWithFlags, side_.place(), cudaStreamNonBlocking);
    RETURN_IF_FAILED(cudaEventCreateWithFlags, forked_.place(), cudaEventDisableTiming);
    RETURN_IF_FAILED(cudaEventCreateWithFlags, joined_.place(), cudaEventDisableTiming);
    const MutexLock lock(WholeDeviceMutex());
    RETURN_IF_FAILED(cudaHostAlloc, staging_.place(), kStagingBytes, cudaHostAllocDefault);
    return absl::OkStatus();
  }

  char* staging() override {
    void* const memory = staging_;
    return static_cast<char*>(memory);
  }

  absl::Status Start(Batch batch) override {
    bool is_fork_current = false;
    bool must_join = false;
    for (const Command& command : batch) {
      if (command.on_side_stream && !is_fork_current) RETURN_IF_ERROR(Order(main_, forked_, side_));
      is_fork_current = command.on_side_stream;
      must_join |= command.on_side_stream;
      RETURN_IF_ERROR(Issue(command, command.on_side_stream ? side_ : main_));
    }
    return must_join ? Order(side_, joined_, main_) : absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Replay>> Capture(Batch batch) override {
    const MutexLock lock(WholeDeviceMutex());
    RETURN_IF_FAILED(cudaStreamBeginCapture, main_, cudaStreamCaptureModeThreadLocal);
    is_capturing_ = true;
    absl::Status status = Start(batch);
    is_capturing_ = false;
    Owned<cudaGraph_t, cudaGraphDestroy> graph;
    status.Update(Check(cudaStreamEndCapture(main_, graph.place()), "cudaStreamEndCapture"));
    RETURN_IF_ERROR(status);
    auto replay = std::make_unique<CudaGraph>(main_);
    RETURN_IF_ERROR(replay->Instantiate(graph));
    return replay;
  }

  absl::StatusOr<std::vector<Interval>> Time(Batch batch) override {
    while (marks_.size() < 2 * batch.size()) {
      Event mark;
      RETURN_IF_FAILED(cudaEventCreateWithFlags, mark.place(), cudaEventDefault);
      marks_.push_back(std::move(mark));
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      RETURN_IF_FAILED(cudaEventRecord, marks_[2 * i], main_);
      RETURN_IF_ERROR(Issue(batch[i], main_));
      RETURN_IF_FAILED(cudaEventRecord, marks_[2 * i + 1], main_);
    }
    RETURN_IF_ERROR(Wait());
    std::vector<Interval> intervals(batch.size());
    for (size_t i = 0; i < batch.size(); ++i) {
      float begin_ms = 0;
      float end_ms = 0;
      RETURN_IF_FAILED(cudaEventElapsedTime, &begin_ms, marks_[0], marks_[2 * i]);
      RETURN_IF_FAILED(cudaEventElapsedTime, &end_ms, marks_[0], marks_[2 * i + 1]);
      intervals[i] = {absl::Milliseconds(begin_ms), absl::Milliseconds(end_ms)};
    }
    return intervals;
  }

  // A batch that failed to start in full has not joined its two streams.
  absl::Status Wait() override {
    RETURN_IF_FAILED(cudaStreamSynchronize, main_);
    RETURN_IF_FAILED(cudaStreamSynchronize, side_);
    return absl::OkStatus();
  }

 private:
  using Problem = std::variant<Gemm::Problem, Geometry>;

  // What `second` is given from now on waits for what `first` has been given so far.
  static absl::Status Order(cudaStream_t first, cudaEvent_t event, cudaStream_t second) {
    RETURN_IF_FAILED(cudaEventRecord, event, first);
    RETURN_IF_FAILED(cudaStreamWaitEvent, second, event, cudaEventWaitDefault);
    return absl::OkStatus();
  }

  absl::Status Issue(const Command& command, cudaStream_t stream) {
    const auto copy = [&](const Copy& c) {
      void* const host = staging() + c.staging_offset;
      void* const device = PointerTo(c.device);
      return Check(c.to_host
                       ? cudaMemcpyAsync(host, device, c.bytes, cudaMemcpyDeviceToHost, stream)
                       : cudaMemcpyAsync(device, host, c.bytes, cudaMemcpyHostToDevice, stream),
                   "cudaMemcpyAsync");
    };
    const auto own = [&](const OwnCommand& work) { return Launch(work, stream); };
    const auto by_blas = [&](const Gemm& gemm) { return CallLibrary(blas_, gemm, gemm.problem); };
    const auto by_dnn = [&](const Convolve& conv) {
      return CallLibrary(dnn_, conv, conv.geometry);
    };
    return std::visit(Overloaded{copy, own, by_blas, by_dnn}, command.work);
  }

  static absl::Status Launch(const OwnCommand& work, cudaStream_t stream) {
    return Check(LaunchKernel(work, stream), "cudaLaunchKernelEx");
  }

  // A library has many ways to say that it cannot do a shape, among them a launch that fails. If
  // the device itself is at fault, then our own kernel fails as well.
  template <typename Library, typename Work>
  absl::Status CallLibrary(Library& library, const Work& work, const Problem& problem) {
    if (std::ranges::count(refused_, problem) > 0) return Launch(work, main_);
    absl::Status status = TryLibrary(library, work);
    if (status.ok() || is_capturing_) return status;
    if (absl::IsResourceExhausted(status)) {
      services_.free_idle_memory();
      return TryLibrary(library, work);
    }
    RETURN_IF_ERROR(Launch(work, main_));
    if (refused_.size() == kMaxPlans) refused_.pop_back();
    refused_.push_front(problem);
    services_.warn(absl::StrCat("a library refused a shape, so a slower kernel runs it (",
                                status.message(), ")"));
    return absl::OkStatus();
  }

  template <typename Library, typename Work>
  absl::Status TryLibrary(Library& library, const Work& work) {
    if (workspace_ == nullptr) {
      RETURN_IF_FAILED(cudaMalloc, workspace_.place(), CallSite::kWorkspaceBytes);
    }
    return library.Run(work, {main_, workspace_, is_capturing_});
  }

  const Services services_;
  Owned<cudaStream_t, cudaStreamDestroy> main_;
  Owned<cudaStream_t, cudaStreamDestroy> side_;
  Event forked_;
  Event joined_;
  std::vector<Event> marks_;
  Owned<void*, DestroyAlone<cudaFreeHost, void*>> staging_;
  Owned<void*, DestroyAlone<cudaFree, void*>> workspace_;
  Blas blas_;
  Dnn dnn_;
  std::deque<Problem> refused_;
  bool is_capturing_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stream>> OpenCudaStream(const Services& services) {
  auto stream = std::make_unique<CudaStream>(services);
  RETURN_IF_ERROR(stream->Open());
  return stream;
}

}  // namespace graphtap::gpu
