#include "daemon/logdir/disk_watch.h"

#include <absl/strings/str_cat.h>

#include "base/units.h"

namespace graphtap {
namespace {

constexpr absl::Duration kBetweenDiskSamples = absl::Minutes(5);
constexpr size_t kDiskSamples = 3;
constexpr absl::Duration kDiskWarningTime = absl::Hours(1);

}  // namespace

void DiskWatch::AddSample(absl::Duration now, uint64_t free_bytes, uint64_t size_bytes) {
  const MutexLock lock(mutex_);
  if (samples_.empty() || now - samples_.back().at >= kBetweenDiskSamples)
    samples_.push_back({now, free_bytes});
  if (samples_.size() > kDiskSamples) samples_.pop_front();
  status_.emplace();
  status_->set_free_bytes(free_bytes);
  status_->set_size_bytes(size_bytes);
  status_->set_trouble(FindTrouble({now, free_bytes}, size_bytes));
}

std::string DiskWatch::FindTrouble(const Sample& now, uint64_t size_bytes) const {
  std::string free = "the logdir's disk has " + FormatBytes(now.free_bytes) + " free";
  // With a floor, the disk is meant to fill up to that, and retention then holds it there.
  const uint64_t little = std::min({size_bytes / 20, kGiB, floor_.value_or(UINT64_MAX) / 2});
  if (now.free_bytes < little) return free;
  if (floor_ || samples_.size() < kDiskSamples) return "";

  // The slower of the last two periods counts, so that one large download is no alarm.
  double bytes_per_second = HUGE_VAL;
  for (size_t i = 1; i < samples_.size(); ++i) {
    const double used = static_cast<double>(samples_[i - 1].free_bytes) -
                        static_cast<double>(samples_[i].free_bytes);
    bytes_per_second = std::min(bytes_per_second,
                                used / absl::ToDoubleSeconds(samples_[i].at - samples_[i - 1].at));
  }
  if (bytes_per_second <= 0) return "";
  const absl::Duration left = absl::Seconds(static_cast<double>(now.free_bytes) / bytes_per_second);
  if (left >= kDiskWarningTime) return "";
  return absl::StrCat(free, ", and at this rate is full in ",
                      absl::FormatDuration(absl::Ceil(left, absl::Minutes(1))));
}

void DiskWatch::Describe(proto::DaemonStatus& status) const {
  const MutexLock lock(mutex_);
  if (status_) *status.mutable_disk() = *status_;
}

}  // namespace graphtap
