#include "runtime/device/testing/test_device.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/overloaded.h"
#include "base/status.h"
#include "graphtap/base/clock.h"
#include "graphtap/base/mutex.h"
#include "runtime/device/testing/execution.h"

namespace graphtap::gpu {
namespace {

struct Machine {
  Mutex mutex;
  CheckedMemory memory ABSL_GUARDED_BY(mutex);
  absl::Status health ABSL_GUARDED_BY(mutex);
};

bool HasFault(absl::string_view name) {
  const char* const chosen = std::getenv("GRAPHTAP_TEST_DEVICE_FAULT");
  return chosen != nullptr && chosen == name;
}

class TestStream final : public Stream {
 public:
  TestStream(Machine& machine, const Services& services, int64_t id, char* staging)
      : machine_(machine), services_(services), id_(id), staging_(staging) {}
  ~TestStream() override { munmap(staging_, kStagingBytes); }

  char* staging() override { return staging_; }

  absl::Status Start(Batch batch) override {
    const MutexLock lock(machine_.mutex);
    RETURN_IF_ERROR(machine_.health);
    Started& started = started_.emplace_back(Started{{batch.begin(), batch.end()}});
    started.time = machine_.memory.Tick();
    for (const Command& command : batch) {
      const auto* const copy = std::get_if<Copy>(&command.work);
      if (copy == nullptr) continue;
      if (copy->to_host) Protect(copy->staging_offset, copy->bytes, PROT_NONE);
      if (!copy->to_host) started.sources.emplace_back(copy->staging_offset, Source(*copy));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Replay>> Capture(Batch batch) override {
    struct Again final : Replay {
      Again(Stream& on, Batch commands) : stream(on), batch(commands.begin(), commands.end()) {}
      absl::Status Start() override { return stream.Start(batch); }
      Stream& stream;
      const std::vector<Command> batch;
    };
    if (HasFault("capture")) return absl::InternalError("the test device will not capture");
    return std::make_unique<Again>(*this, batch);
  }

  absl::StatusOr<std::vector<Interval>> Time(Batch batch) override {
    const absl::Duration start = SystemClock().Elapsed();
    std::vector<Interval> intervals;
    for (const Command& command : batch) {
      const absl::Duration begin = SystemClock().Elapsed() - start;
      RETURN_IF_ERROR(Start({&command, 1}));
      RETURN_IF_ERROR(Wait());
      intervals.push_back({begin, SystemClock().Elapsed() - start});
    }
    return intervals;
  }

  absl::Status Wait() override try {
    const MutexLock lock(machine_.mutex);
    Protect(0, kStagingBytes, PROT_READ | PROT_WRITE);
    const std::vector<Started> batches = std::exchange(started_, {});
    for (const Started& started : batches) Run(started);
    return machine_.health;
  } catch (const CheckedMemory::Fault& fault) {
    return absl::InternalError("the test device failed: " + fault.what);
  }

 private:
  struct Started {
    std::vector<Command> batch;
    int64_t time = 0;
    std::vector<std::pair<uint64_t, std::string>> sources;  // What each upload was to copy.
  };

  absl::string_view Source(const Copy& copy) const {
    return {staging_ + copy.staging_offset, copy.bytes};
  }

  void Protect(uint64_t offset, uint64_t bytes, int protection) {
    const uint64_t into_page = offset % getpagesize();
    mprotect(staging_ + offset - into_page, into_page + bytes, protection);
  }

  // Commands on the side stream run as late as they may, which is when a missing dependency shows.
  void Run(const Started& started) ABSL_EXCLUSIVE_LOCKS_REQUIRED(machine_.mutex) {
    for (const auto& [offset, bytes] : started.sources) {
      if (absl::string_view(staging_ + offset, bytes.size()) != bytes) {
        throw CheckedMemory::Fault{"the host wrote over a copy that was under way"};
      }
    }
    std::vector<std::pair<const Command*, int64_t>> side_commands;
    for (const Command& command : started.batch) {
      const int64_t now = machine_.memory.Tick();
      if (command.on_side_stream) side_commands.emplace_back(&command, now);
      if (!command.on_side_stream) Run(command, {id_, false, now, started.time});
    }
    for (const auto& [command, forked_at] : side_commands) {
      Run(*command, {id_, true, machine_.memory.Tick(), started.time, forked_at});
    }
  }

  void Run(const Command& command, const CheckedMemory::User& user)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(machine_.mutex) {
    machine_.memory.set_user(user);
    RunOn(command, machine_.memory, machine_.health);
  }

  void RunOn(const Command& command, CheckedMemory& memory, absl::Status& health) {
    const auto run_copy = [&](const Copy& copy) {
      char* const host = staging_ + copy.staging_offset;
      char* const device = memory.At(copy.device, copy.bytes, !copy.to_host);
      std::memcpy(copy.to_host ? host : device, copy.to_host ? device : host, copy.bytes);
    };
    const auto run_own = [&](const OwnCommand& work) {
      Execute(WithFaults(work, memory, health), memory);
    };
    const auto call_library = [&](const auto& work) {
      if (!IsRefused(work)) return Execute(work, memory);
      services_.warn("the test device's library refused a shape, so a slower kernel runs it");
      run_own(work);
    };
    std::visit(Overloaded{run_copy, run_own, call_library}, command.work);
  }

  static OwnCommand WithFaults(OwnCommand work, CheckedMemory& memory, absl::Status& health) {
    auto* const map = std::get_if<Map>(&work);
    if (map == nullptr) return work;
    Formula& formula = map->formula;
    for (Function* const function : {&formula.function, &formula.then}) {
      if (*function == Function::kTanh && HasFault("wrong")) *function = Function::kErf;
    }
    if (formula.function == Function::kTanh && HasFault("launch"))
      throw CheckedMemory::Fault{"a kernel does not start"};
    if (formula.function == Function::kSin && HasFault("crash") &&
        std::isnan(memory.Load(map->arrays[0], 0))) {
      health = absl::InternalError("the test device failed: a kernel has crashed");
    }
    return work;
  }

  Machine& machine_;
  const Services services_;
  const int64_t id_;
  char* const staging_;
  std::vector<Started> started_;
};

class TestBackend final : public Backend {
 public:
  const std::vector<DeviceInfo>& devices() const override { return devices_; }

  absl::StatusOr<Address> Allocate(uint64_t bytes) override {
    const MutexLock lock(machine_.mutex);
    RETURN_IF_ERROR(machine_.health);
    return machine_.memory.Allocate(bytes);
  }

  void Free(Address address) override {
    const MutexLock lock(machine_.mutex);
    machine_.memory.Free(address);
  }

  absl::StatusOr<std::unique_ptr<Stream>> OpenStream(const Services& services) override {
    void* const staging =
        mmap(nullptr, kStagingBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (staging == MAP_FAILED) return absl::ResourceExhaustedError("out of memory for staging");
    return std::make_unique<TestStream>(machine_, services, ++streams_,
                                        static_cast<char*>(staging));
  }

  absl::Status CheckHealth() override {
    const MutexLock lock(machine_.mutex);
    return machine_.health;
  }

 private:
  const std::vector<DeviceInfo> devices_ = {
      {"test device", "runs on the host, slowly, for checks", kTestDeviceBytes}};
  Machine machine_;
  std::atomic<int64_t> streams_ = 0;
};

}  // namespace

Backend& TestDevice() {
  static auto* const kDevice = new TestBackend;  // Tensors may be let go as the process ends.
  return *kDevice;
}

}  // namespace graphtap::gpu
