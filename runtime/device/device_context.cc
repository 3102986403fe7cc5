#include "runtime/device/device_context.h"

#include <cstring>
#include <set>

#include <absl/cleanup/cleanup.h>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/clock.h"
#include "graphtap/base/mutex.h"
#include "runtime/device/health.h"
#include "runtime/device/ops/launch.h"
#include "runtime/tensor/buffer_pool.h"

namespace graphtap::gpu {
namespace {

constexpr size_t kMaxWaitingReports = 256;
constexpr absl::Duration kLongestDeferral = absl::Milliseconds(20);

struct ContextRegistry {
  Mutex mutex;
  std::set<DeviceContext*> all ABSL_GUARDED_BY(mutex);
};

ContextRegistry& TheContextRegistry() {
  static auto* const kRegistry = new ContextRegistry;  // A session may be a static too.
  return *kRegistry;
}

}  // namespace

DeviceContext::DeviceContext(Backend& backend, VariableLock& variable_lock,
                             const SessionOptions& options)
    : backend_(backend),
      max_bytes_(options.max_step_bytes),
      memory_(backend),
      queue_(backend, {ReleaseIdleContexts, Warn},
             !options.disabled_passes.contains(Pass::kReplay)),
      variables_(*this, variable_lock) {
  ContextRegistry& contexts = TheContextRegistry();
  const MutexLock lock(contexts.mutex);
  contexts.all.insert(this);
}

DeviceContext::~DeviceContext() {
  ContextRegistry& contexts = TheContextRegistry();
  const MutexLock lock(contexts.mutex);
  contexts.all.erase(this);
}

void DeviceContext::ReleaseResources() {
  const MutexLock lock(mutex_);
  // This must not wait for a step, which may be the one that asks, or be waiting for that one.
  if (is_running_) return;
  queue_.ReleaseStream();
  memory_.FreeIdle();
}

void DeviceContext::ReleaseIdleContexts() {
  ContextRegistry& contexts = TheContextRegistry();
  const MutexLock lock(contexts.mutex);
  for (DeviceContext* const device_context : contexts.all) device_context->ReleaseResources();
  CloseSpareStreams();
}

void DeviceContext::SetRunning(bool is_running) {
  const MutexLock lock(mutex_);
  is_running_ = is_running;
}

absl::Status DeviceContext::Run(Step& step, absl::FunctionRef<absl::Status()> work) {
  SetRunning(true);
  const absl::Cleanup end = [this] { SetRunning(false); };
  absl::Status status = RunAndFinish(step, work);
  // An assert's error can hide the device's.
  if (!status.ok()) NoteError(backend_, absl::IsInternal(status) ? status : queue_.status());
  return status;
}

absl::Status DeviceContext::RunAndFinish(Step& step, absl::FunctionRef<absl::Status()> work) {
  RETURN_IF_ERROR(queue_.BeginStep(step.profiler()));
  const MemoryPool::Scope scope(memory_);
  step_ = &step;
  deferring_since_.reset();
  memory_.BeginStep();
  const absl::Status outcome = work();
  // Whatever is still to report came before the op that failed, so its error comes first.
  absl::Status status = MakeReports();
  status.Update(outcome);
  status.Update(Synchronize());
  variables_.EndStep();
  return status;
}

DeviceContext::OpScope::OpScope(DeviceContext& device_context, const Node& node,
                                bool on_side_stream)
    : device_context_(device_context) {
  BufferPool::current()->device() = &device_context;
  device_context.node_ = &node;
  device_context.on_side_stream_ = on_side_stream;
}

DeviceContext::OpScope::~OpScope() {
  BufferPool::current()->device() = nullptr;
  device_context_.on_side_stream_ = false;
  for (Tensor& tensor : device_context_.kept_alive_) device_context_.queue_.Hold(std::move(tensor));
  device_context_.kept_alive_.clear();
}

DeviceContext& DeviceContext::Current() {
  return *static_cast<DeviceContext*>(BufferPool::current()->device());
}

void DeviceContext::KeepAlive(const Tensor& tensor) {
  if (on_side_stream_ && tensor.on_device()) kept_alive_.push_back(tensor);
}

void DeviceContext::Add(const decltype(Command::work)& work) {
  queue_.Add({work, on_side_stream_}, node_);
}

absl::StatusOr<Tensor> DeviceContext::Allocate(DType dtype, Shape shape, int64_t size) {
  const auto refuse = [&](absl::string_view reason) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate a ", DTypeName(dtype),
                                                     " tensor of shape ", ShapeText(shape),
                                                     " on the GPU: ", reason));
  };
  if (size > kMaxDeviceElements) return refuse("it must have under 2^31 elements");
  if (std::max<int64_t>(memory_.busy_bytes(), 0) + size * ElementBytes(dtype) > max_bytes_) {
    return refuse("a step may hold at most " + FormatBytes(max_bytes_));
  }
  absl::StatusOr<Tensor> tensor = memory_.Take(dtype, shape, size);
  if (absl::IsResourceExhausted(tensor.status())) {
    RETURN_IF_ERROR(Synchronize());
    memory_.FreeIdle();
    tensor = memory_.Take(dtype, shape, size);
  }
  if (absl::IsResourceExhausted(tensor.status())) {
    ReleaseIdleContexts();
    tensor = memory_.Take(dtype, shape, size);
  }
  if (absl::IsResourceExhausted(tensor.status())) return refuse(tensor.status().message());
  if (tensor.ok()) KeepAlive(*tensor);
  return tensor;
}

void DeviceContext::Move(const Shape& shape, const Tensor* from, const View& from_view, Tensor& to,
                         const View& to_view) {
  std::array<Operand, 4> operands;
  if (from != nullptr) operands[0] = {ArrayOf(*from), from_view};
  operands[Map::kOutput] = {ArrayOf(to), to_view};
  LaunchMap({}, shape, operands);
}

absl::StatusOr<Copy> DeviceContext::Stage(bool to_host, Address device, uint64_t bytes) {
  constexpr uint64_t kHalf = kStagingBytes / 2;
  constexpr uint64_t kAlignment = 256;
  bytes = std::min(bytes, kHalf);
  uint64_t& used = staged_bytes_[to_host ? 1 : 0];
  if (used + bytes > kHalf) RETURN_IF_ERROR(Synchronize());
  const Copy copy{to_host, device, (to_host ? kHalf : 0) + used, bytes};
  used += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return copy;
}

absl::StatusOr<Tensor> DeviceContext::Upload(const Tensor& tensor, const Node* node) {
  if (tensor.on_device()) return tensor;
  ASSIGN_OR_RETURN(Tensor uploaded, Allocate(tensor.dtype(), tensor.shape(), tensor.size()));
  const std::span<const char> bytes = tensor.bytes();
  for (uint64_t at = 0; at < bytes.size();) {
    ASSIGN_OR_RETURN(const Copy copy, Stage(false, AddressOf(uploaded) + at, bytes.size() - at));
    std::memcpy(queue_.staging() + copy.staging_offset, bytes.data() + at, copy.bytes);
    queue_.Add({copy, on_side_stream_}, node);
    at += copy.bytes;
  }
  return uploaded;
}

absl::StatusOr<Tensor> DeviceContext::Fetch(const Tensor& tensor, const Node* node) {
  if (!tensor.on_device()) return tensor;
  DeviceStorage* const storage = std::exchange(BufferPool::current()->device(), nullptr);
  absl::StatusOr<Tensor> fetched = Tensor::Allocate(tensor.dtype(), tensor.shape());
  BufferPool::current()->device() = storage;
  RETURN_IF_ERROR(fetched.status());
  const uint64_t bytes = fetched->bytes().size();
  for (uint64_t at = 0; at < bytes;) {
    ASSIGN_OR_RETURN(const Copy copy, Stage(true, AddressOf(tensor) + at, bytes - at));
    // Only a command on the side stream is sure to come after all that may have written the tensor.
    queue_.Add({copy, on_side_stream_ || queue_.has_side_work()}, node);
    pending_downloads_.push_back({*fetched, at, copy});
    at += copy.bytes;
  }
  queue_.Hold(tensor);
  return fetched;
}

absl::StatusOr<Tensor> DeviceContext::Download(const Tensor& tensor, const Node* node) {
  ASSIGN_OR_RETURN(Tensor fetched, Fetch(tensor, node));
  if (tensor.on_device()) RETURN_IF_ERROR(Synchronize());
  return fetched;
}

absl::Status DeviceContext::Synchronize() {
  absl::Status status = queue_.Wait();
  for (auto& [tensor, offset, copy] : pending_downloads_) {
    if (!status.ok()) break;
    std::memcpy(tensor.mutable_data() + offset, queue_.staging() + copy.staging_offset, copy.bytes);
  }
  pending_downloads_.clear();
  staged_bytes_ = {};
  return status;
}

absl::Status DeviceContext::Submit(Report report, bool may_wait) {
  if (is_reporting_) {  // It is part of the report that is being made, so it is next.
    RETURN_IF_ERROR(Synchronize());
    return report.make();
  }
  reports_.push_back(std::move(report));
  const bool is_ready = pending_downloads_.empty() && reports_.size() == 1;
  if (may_wait && !is_ready && reports_.size() < kMaxWaitingReports) return absl::OkStatus();
  return MakeReports();
}

absl::Status DeviceContext::MakeReports() {
  if (reports_.empty() || is_reporting_) return absl::OkStatus();
  is_reporting_ = true;
  absl::Status status = pending_downloads_.empty() ? queue_.status() : Synchronize();
  for (; !reports_.empty(); reports_.pop_front()) {
    if (status.ok()) status = step_->RunLate(*reports_.front().node, reports_.front().make);
  }
  is_reporting_ = false;
  return status;
}

absl::Status DeviceContext::MakeReportsThatCanFail() {
  return std::ranges::any_of(reports_, &Report::can_fail) ? MakeReports() : absl::OkStatus();
}

absl::Status DeviceContext::Poll() {
  if (is_reporting_ || (reports_.empty() && !variables_.is_held())) {
    deferring_since_.reset();
    return absl::OkStatus();
  }
  const absl::Duration now = SystemClock().Elapsed();
  if (!deferring_since_) deferring_since_ = now;
  if (now - *deferring_since_ < kLongestDeferral) return absl::OkStatus();
  deferring_since_.reset();
  RETURN_IF_ERROR(MakeReports());
  return variables_.Release();
}

}  // namespace graphtap::gpu
