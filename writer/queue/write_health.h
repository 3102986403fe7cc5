#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include <absl/status/status.h>

namespace graphtap {

// Whether a writer's disk works, and the writer's way of telling its owner. Not thread-safe.
class WriteHealth {
 public:
  enum class State : uint8_t {
    kHealthy,  // Callers wait for the disk. In the other states they do not.
    kStalled,  // A write or a sync has outlasted `write_timeout`, and has not returned yet.
    kFailing,  // The last write failed, and will be tried again.
  };

  // `on_change` is WriterOptions::on_health_change, and may be empty.
  explicit WriteHealth(std::function<void(const absl::Status&)> on_change)
      : on_change_(std::move(on_change)) {}

  State state() const {
    if (ok()) return State::kHealthy;
    return absl::IsDeadlineExceeded(status_) ? State::kStalled : State::kFailing;
  }
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

  // Replaces the status. If its code has changed, this reports it and returns true. So a failure
  // that recurs with every retry is reported only once.
  bool Set(const absl::Status& status) {
    const bool has_changed = status.code() != status_.code();
    status_ = status;
    if (has_changed) Report(status);
    return has_changed;
  }

  // Tells the owner of a problem that does not change the state, such as a dropped record.
  void Report(const absl::Status& status) const {
    if (on_change_) on_change_(status);
  }

 private:
  const std::function<void(const absl::Status&)> on_change_;
  absl::Status status_;
};

}  // namespace graphtap
