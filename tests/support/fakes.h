#pragma once

#include <atomic>

#include "graphtap/base/clock.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

// A clock that moves only when a test moves it.
class FakeClock final : public Clock {
 public:
  absl::Time Now() const override { return absl::FromUnixMicros(now_micros_); }
  absl::Duration Elapsed() const override { return absl::Microseconds(elapsed_micros_.load()); }

  void Advance(absl::Duration by) {
    Jump(by);
    elapsed_micros_ += absl::ToInt64Microseconds(by);
  }

  // Moves Now() but not Elapsed(), as when someone sets the system's clock.
  void Jump(absl::Duration by) { now_micros_ += absl::ToInt64Microseconds(by); }

 private:
  std::atomic<int64_t> now_micros_ = 1'800'000'000'000'000;
  std::atomic<int64_t> elapsed_micros_ = 0;
};

// A file whose bytes a test sets directly.
class FakeFile final : public ReadableFile {
 public:
  explicit FakeFile(std::string contents) : bytes(std::move(contents)) {}

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> into) override {
    const size_t count = absl::ClippedSubstr(bytes, offset).copy(into.data(), into.size());
    bytes_read += count;
    return count;
  }
  absl::StatusOr<FileInfo> Stat() override { return FileInfo{.size = bytes.size()}; }

  std::string bytes;
  uint64_t bytes_read = 0;
};

}  // namespace graphtap
