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

namespace graphtap {
namespace {

constexpr size_t kMaxWaitingReports = 256;
constexpr absl::Duration kLongestOwing = absl::Milliseconds(20);

struct Lanes {
  Mutex mutex;
  std::set<Lane*> all ABSL_GUARDED_BY(mutex);
};

Lanes& TheLanes() {
  static auto* const kLanes = new Lanes;  // A session may be a static too.
  return *kLanes;
}

}  // namespace

Lane::Lane(gpu::Backend& backend, gpu::VariableLock& variable_lock, const SessionOptions& options)
    : backend_(backend),
      max_bytes_(options.max_step_bytes),
      memory_(backend),
      queue_(backend, {VacateIdleLanes, gpu::Warn},
             !options.disabled_passes.contains(Pass::kReplay)),
      variables_(*this, variable_lock) {
  Lanes& lanes = TheLanes();
  const MutexLock lock(lanes.mutex);
  lanes.all.insert(this);
}

Lane::~Lane() {
  Lanes& lanes = TheLanes();
  const MutexLock lock(lanes.mutex);
  lanes.all.erase(this);
}

void Lane::Vacate() {
  const MutexLock lock(mutex_);
  // This must not wait for a step, which may be the one that asks, or be waiting for that one.
  if (is_running_) return;
  queue_.GiveUpStream();
  memory_.FreeIdle();
}

void Lane::VacateIdleLanes() {
  Lanes& lanes = TheLanes();
  const MutexLock lock(lanes.mutex);
  for (Lane* const lane : lanes.all) lane->Vacate();
  gpu::CloseSpareStreams();
}

void Lane::SetRunning(bool is_running) {
  const MutexLock lock(mutex_);
  is_running_ = is_running;
}

absl::Status Lane::Run(Step& step, absl::FunctionRef<absl::Status()> work) {
  SetRunning(true);
  const absl::Cleanup end = [this] { SetRunning(false); };
  absl::Status status = RunAlone(step, work);
  // An assert's error can hide the device's.
  if (!status.ok()) gpu::NoteError(backend_, absl::IsInternal(status) ? status : queue_.status());
  return status;
}

absl::Status Lane::RunAlone(Step& step, absl::FunctionRef<absl::Status()> work) {
  RETURN_IF_ERROR(queue_.BeginStep(step.profiler()));
  const gpu::MemoryPool::Scope scope(memory_);
  step_ = &step;
  owing_since_.reset();
  memory_.BeginStep();
  const absl::Status outcome = work();
  // Whatever is still to report came before the op that failed, so its error comes first.
  absl::Status status = MakeReports();
  status.Update(outcome);
  status.Update(Synchronize());
  variables_.EndStep();
  return status;
}

Lane::OpScope::OpScope(Lane& lane, const Node& node, bool aside) : lane_(lane) {
  BufferPool::current()->device() = &lane;
  lane.node_ = &node;
  lane.is_aside_ = aside;
}

Lane::OpScope::~OpScope() {
  BufferPool::current()->device() = nullptr;
  lane_.is_aside_ = false;
  for (Tensor& tensor : lane_.touched_) lane_.queue_.Hold(std::move(tensor));
  lane_.touched_.clear();
}

Lane& Lane::Current() { return *static_cast<Lane*>(BufferPool::current()->device()); }

void Lane::Touch(const Tensor& tensor) {
  if (is_aside_ && tensor.on_device()) touched_.push_back(tensor);
}

void Lane::Add(const decltype(gpu::Command::work)& work) { queue_.Add({work, is_aside_}, node_); }

absl::StatusOr<Tensor> Lane::Allocate(DType dtype, Shape shape, int64_t size) {
  const auto refuse = [&](absl::string_view reason) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate a ", DTypeName(dtype),
                                                     " tensor of shape ", ShapeText(shape),
                                                     " on the GPU: ", reason));
  };
  if (size > gpu::kMaxDeviceElements) return refuse("it must have under 2^31 elements");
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
    VacateIdleLanes();
    tensor = memory_.Take(dtype, shape, size);
  }
  if (absl::IsResourceExhausted(tensor.status())) return refuse(tensor.status().message());
  if (tensor.ok()) Touch(*tensor);
  return tensor;
}

void Lane::Move(const Shape& shape, const Tensor* from, const View& from_view, Tensor& to,
                const View& to_view) {
  std::array<gpu::Operand, 4> operands;
  if (from != nullptr) operands[0] = {gpu::ArrayOf(*from), from_view};
  operands[gpu::Map::kOutput] = {gpu::ArrayOf(to), to_view};
  gpu::LaunchMap({}, shape, operands);
}

absl::StatusOr<gpu::Copy> Lane::Stage(bool to_host, gpu::Address device, uint64_t bytes) {
  constexpr uint64_t kHalf = gpu::kStagingBytes / 2;
  constexpr uint64_t kAlignment = 256;
  bytes = std::min(bytes, kHalf);
  uint64_t& used = staged_bytes_[to_host ? 1 : 0];
  if (used + bytes > kHalf) RETURN_IF_ERROR(Synchronize());
  const gpu::Copy copy{to_host, device, (to_host ? kHalf : 0) + used, bytes};
  used += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return copy;
}

absl::StatusOr<Tensor> Lane::Upload(const Tensor& tensor, const Node* node) {
  if (tensor.on_device()) return tensor;
  ASSIGN_OR_RETURN(Tensor uploaded, Allocate(tensor.dtype(), tensor.shape(), tensor.size()));
  const std::span<const char> bytes = tensor.bytes();
  for (uint64_t at = 0; at < bytes.size();) {
    ASSIGN_OR_RETURN(const gpu::Copy copy,
                     Stage(false, gpu::AddressOf(uploaded) + at, bytes.size() - at));
    std::memcpy(queue_.staging() + copy.staging_offset, bytes.data() + at, copy.bytes);
    queue_.Add({copy, is_aside_}, node);
    at += copy.bytes;
  }
  return uploaded;
}

absl::StatusOr<Tensor> Lane::Fetch(const Tensor& tensor, const Node* node) {
  if (!tensor.on_device()) return tensor;
  DeviceStorage* const storage = std::exchange(BufferPool::current()->device(), nullptr);
  absl::StatusOr<Tensor> fetched = Tensor::Allocate(tensor.dtype(), tensor.shape());
  BufferPool::current()->device() = storage;
  RETURN_IF_ERROR(fetched.status());
  const uint64_t bytes = fetched->bytes().size();
  for (uint64_t at = 0; at < bytes;) {
    ASSIGN_OR_RETURN(const gpu::Copy copy, Stage(true, gpu::AddressOf(tensor) + at, bytes - at));
    // Only a command aside is sure to come after all that may have written the tensor.
    queue_.Add({copy, is_aside_ || queue_.has_work_aside()}, node);
    arrivals_.push_back({*fetched, at, copy});
    at += copy.bytes;
  }
  queue_.Hold(tensor);
  return fetched;
}

absl::StatusOr<Tensor> Lane::Download(const Tensor& tensor, const Node* node) {
  ASSIGN_OR_RETURN(Tensor fetched, Fetch(tensor, node));
  if (tensor.on_device()) RETURN_IF_ERROR(Synchronize());
  return fetched;
}

absl::Status Lane::Synchronize() {
  absl::Status status = queue_.Wait();
  for (auto& [tensor, offset, copy] : arrivals_) {
    if (!status.ok()) break;
    std::memcpy(tensor.mutable_data() + offset, queue_.staging() + copy.staging_offset, copy.bytes);
  }
  arrivals_.clear();
  staged_bytes_ = {};
  return status;
}

absl::Status Lane::Submit(Report report, bool may_wait) {
  if (is_reporting_) {  // It is part of the report that is being made, so it is next.
    RETURN_IF_ERROR(Synchronize());
    return report.make();
  }
  reports_.push_back(std::move(report));
  const bool is_ready = arrivals_.empty() && reports_.size() == 1;
  if (may_wait && !is_ready && reports_.size() < kMaxWaitingReports) return absl::OkStatus();
  return MakeReports();
}

absl::Status Lane::MakeReports() {
  if (reports_.empty() || is_reporting_) return absl::OkStatus();
  is_reporting_ = true;
  absl::Status status = arrivals_.empty() ? queue_.status() : Synchronize();
  for (; !reports_.empty(); reports_.pop_front()) {
    if (status.ok()) status = step_->RunLate(*reports_.front().node, reports_.front().make);
  }
  is_reporting_ = false;
  return status;
}

absl::Status Lane::MakeReportsThatCanFail() {
  return std::ranges::any_of(reports_, &Report::can_fail) ? MakeReports() : absl::OkStatus();
}

absl::Status Lane::Poll() {
  if (is_reporting_ || (reports_.empty() && !variables_.is_held())) {
    owing_since_.reset();
    return absl::OkStatus();
  }
  const absl::Duration now = SystemClock().Elapsed();
  if (!owing_since_) owing_since_ = now;
  if (now - *owing_since_ < kLongestOwing) return absl::OkStatus();
  owing_since_.reset();
  RETURN_IF_ERROR(MakeReports());
  return variables_.Release();
}

}  // namespace graphtap
