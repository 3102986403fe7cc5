#include <cstring>
#include <functional>
#include <iostream>

#include "runtime/cuda/kernels.h"
#include "runtime/cuda/support.h"
#include "runtime/device/testing/test_device.h"
#include "tests/runtime/device/simulated/simulation.h"

// The names, here and below, are CUDA's.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

struct CUgraph_st {
  std::vector<std::function<cudaError_t()>> nodes;
  std::vector<CUstream_st*> streams;  // The first began the capture.
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  CUgraph_st* capture = nullptr;
  bool has_unjoined_work = false;
};
struct CUevent_st {
  bool is_timed = false;
  CUstream_st* recorded_on = nullptr;
};

namespace graphtap::gpu {
namespace {

constinit thread_local bool thread_is_capturing = false;

Stream& Worker() {
  // The plugin must have dealt with a refusal before a command gets this far.
  const Services services{.warn = [](absl::string_view /*text*/) { std::abort(); }};
  thread_local const std::unique_ptr<Stream> kStream = TestDevice().OpenStream(services).value();
  return *kStream;
}

cudaError_t RunNow(const Command& command) {
  absl::Status status = Worker().Start({&command, 1});
  status.Update(Worker().Wait());
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? cudaSuccess : cudaErrorLaunchFailure;
}

cudaError_t Enqueue(const std::function<cudaError_t()>& work, cudaStream_t stream) {
  if (stream->capture == nullptr) return work();
  stream->capture->nodes.push_back(work);
  stream->has_unjoined_work = stream != stream->capture->streams[0];
  return cudaSuccess;
}

template <typename T>
cudaError_t Make(T** place, const T& value = {}) {
  *place = new T(value);
  return cudaSuccess;
}

cudaError_t Delete(auto* object) {
  delete object;
  return cudaSuccess;
}

}  // namespace

cudaError_t Simulate(const Command& command, cudaStream_t stream) {
  return Enqueue([command] { return RunNow(command); }, stream);
}

bool IsCapturing(cudaStream_t stream) { return stream->capture != nullptr; }

cudaError_t LaunchKernel(const OwnCommand& command, cudaStream_t stream) {
  return Simulate({command}, stream);
}

extern "C" {

const char* cudaGetErrorString(cudaError_t /*error*/) { return "a simulated error"; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {.name = "simulated", .totalGlobalMem = kTestDeviceBytes, .major = 9};
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  return TestDevice().CheckHealth().ok() ? cudaSuccess : cudaErrorIllegalAddress;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (thread_is_capturing) return cudaErrorStreamCaptureUnsupported;
  const absl::StatusOr<Address> address = TestDevice().Allocate(bytes);
  *memory = PointerTo(address.value_or(0));
  return absl::IsResourceExhausted(address.status()) ? cudaErrorMemoryAllocation
                                                     : cudaDeviceSynchronize();
}
cudaError_t cudaFree(void* memory) {
  TestDevice().Free(AddressIn(memory));
  return cudaSuccess;
}
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  *memory = new char[bytes];
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* memory) {
  delete[] static_cast<char*>(memory);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const auto copy = [=] {
    const bool to_host = kind == cudaMemcpyDeviceToHost;
    if (!to_host) std::memcpy(Worker().staging(), from, bytes);
    const cudaError_t result = RunNow({Copy{to_host, AddressIn(to_host ? from : to), 0, bytes}});
    if (to_host) std::memcpy(to, Worker().staging(), bytes);
    return result;
  };
  return Enqueue(copy, stream);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return Make(stream);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return Delete(stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return IsCapturing(stream) ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return Make(event, {(flags & cudaEventDisableTiming) == 0});
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return Delete(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->recorded_on = stream;
  return cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float* millis, cudaEvent_t start, cudaEvent_t end) {
  *millis = 0;
  const auto is_valid = [](cudaEvent_t event) {
    return event->is_timed && event->recorded_on != nullptr;
  };
  return is_valid(start) && is_valid(end) ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

// This is how a second stream enters a capture, and how it is joined again.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  CUstream_st& other = *event->recorded_on;
  if (other.capture == nullptr)
    return IsCapturing(stream) ? cudaErrorStreamCaptureIsolation : cudaSuccess;
  stream->capture = other.capture;
  stream->capture->streams.push_back(stream);
  other.has_unjoined_work = false;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  thread_is_capturing = true;
  return Make(&stream->capture, {.streams = {stream}});
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  thread_is_capturing = false;
  cudaError_t result = cudaSuccess;
  for (CUstream_st* const member : (*graph = stream->capture)->streams) {
    if (member->has_unjoined_work) result = cudaErrorStreamCaptureUnjoined;
    *member = {};
  }
  return result;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return Delete(graph); }

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  if (!Worker().Capture({}).ok()) return cudaErrorNotSupported;  // The test device may be at fault.
  return Make(executable, {*graph});
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return Delete(executable); }
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t /*stream*/) {
  for (const auto& node : executable->nodes) {
    if (const cudaError_t result = node(); result != cudaSuccess) return result;
  }
  return cudaSuccess;
}

}  // extern "C"
}  // namespace graphtap::gpu

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
