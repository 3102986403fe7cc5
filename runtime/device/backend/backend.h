// Declares what the CUDA plugin and the test device both provide.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "runtime/device/backend/commands.h"

namespace graphtap::gpu {

// Change it with anything in this folder, so that a program refuses a plugin of another build.
inline constexpr int kInterfaceVersion = 2;

// Each stream has this much staging memory. The first half is for copies to the device, and the
// second for copies back.
inline constexpr uint64_t kStagingBytes = uint64_t{16} << 20;

using Batch = std::span<const Command>;

// Says when a command ran, counted from the start of its batch.
struct Interval {
  absl::Duration begin;
  absl::Duration end;
};

// A batch that starts again with one call. It must not outlive its stream, or its memory.
class Replay {
 public:
  virtual ~Replay() = default;
  virtual absl::Status Start() = 0;
};

// Holds what a stream can ask of the runtime. Any thread may call both.
struct Services {
  // Frees the device memory that no running step is using.
  void (*free_idle_memory)();

  // Tells the user of something that makes steps slower, though not wrong.
  void (*warn)(absl::string_view text);
};

// Runs batches in order, some time after it is given them. Where a library refuses a command, our
// own kernel runs it. One thread at a time may use it.
class Stream {
 public:
  virtual ~Stream() = default;

  // Returns the host memory that copies use. Leave a copy's part of it alone until Wait has
  // returned.
  virtual char* staging() = 0;

  virtual absl::Status Start(Batch batch) = 0;

  // Records a batch for replay, without running it. This stream must have run the same batch
  // before.
  virtual absl::StatusOr<std::unique_ptr<Replay>> Capture(Batch batch) = 0;

  // Runs one command after another, and waits for them.
  virtual absl::StatusOr<std::vector<Interval>> Time(Batch batch) = 0;

  virtual absl::Status Wait() = 0;
};

struct DeviceInfo {
  std::string name;
  std::string details;
  uint64_t memory_bytes = 0;
};

// A backend is thread-safe, and lasts as long as the process.
class Backend {
 public:
  virtual ~Backend() = default;

  // Returns at least one device. Graphs run on the first.
  virtual const std::vector<DeviceInfo>& devices() const = 0;

  // Returns memory that is aligned to 256 bytes, or RESOURCE_EXHAUSTED if the device is full.
  virtual absl::StatusOr<Address> Allocate(uint64_t bytes) = 0;

  // Frees memory. No command that uses the memory may still be under way.
  virtual void Free(Address address) = 0;

  virtual absl::StatusOr<std::unique_ptr<Stream>> OpenStream(const Services& services) = 0;

  // Waits for the whole device. An error means that it will do no more work for this process, as
  // after a fault inside a kernel.
  virtual absl::Status CheckHealth() = 0;

  // The runtime keeps these counts, and the backend leaves them alone.
  std::atomic<int64_t> frees = 0;
  std::atomic<int64_t> waits = 0;
  std::atomic<int64_t> replays = 0;
};

// The plugin's only symbol. Unless the versions differ, it sets `backend` and returns true.
extern "C" bool GraphtapOpenBackend(int version, absl::StatusOr<Backend*>* backend);

}  // namespace graphtap::gpu
