#include "daemon/jobs/job_taps.h"

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "recorder/tap_settings.h"

namespace graphtap {
namespace {

std::string DescribeExpiry(absl::Duration left) {
  if (left == absl::InfiniteDuration()) return "";
  return ", for " + absl::FormatDuration(absl::Ceil(left, absl::Seconds(1)));
}

std::string ListMatches(const TapMatches& matches) {
  constexpr size_t kMaxListed = 10;
  const size_t count = matches.tensors.size();
  std::string text;
  for (size_t i = 0; i < std::min(count, kMaxListed); ++i) text += "\n  " + matches.tensors[i];
  if (count > kMaxListed) absl::StrAppend(&text, "\n  and ", count - kMaxListed, " more");
  for (const std::string& notice : matches.notices) text += "\n" + notice;
  return text;
}

}  // namespace

void JobTaps::SetConfigured(std::span<const Tap> taps) {
  const MutexLock lock(mutex_);
  std::erase_if(entries_, [](const Entry& entry) { return entry.is_configured; });
  for (const Tap& tap : taps) entries_.push_back({.tap = tap, .is_configured = true});
}

absl::StatusOr<std::string> JobTaps::Add(const Tap& tap, absl::Duration lifetime,
                                         const VersionSet& versions) {
  absl::StatusOr<TapMatches> matches = absl::UnavailableError("the job has no model loaded");
  for (const auto& version : versions.All()) {
    absl::StatusOr<TapMatches> found = version->model().FindTapped(tap);
    if (found.ok() || !matches.ok()) matches = std::move(found);
  }
  RETURN_IF_ERROR(matches.status());
  std::vector<Entry> entries = this->entries();
  const size_t replaced = std::erase_if(entries, [&](const Entry& entry) {
    return !entry.is_configured && entry.tap.tensor == tap.tensor;
  });
  if (entries.size() >= kMaxTapsOfAJob)
    return absl::ResourceExhaustedError(absl::StrCat("a job can have ", kMaxTapsOfAJob, " taps"));
  entries.push_back({tap, clock_.Elapsed() + lifetime});
  RETURN_IF_ERROR(Replace(std::move(entries), versions));
  return absl::StrCat("tapped ", DescribeTap(tap), DescribeExpiry(lifetime),
                      replaced > 0 ? ", in place of the earlier tap" : "", ListMatches(*matches));
}

absl::StatusOr<std::string> JobTaps::Remove(const std::string& pattern,
                                            const VersionSet& versions) {
  std::vector<Entry> entries = this->entries();
  const auto is_meant = [&](const Entry& entry) {
    return pattern == "*" || entry.tap.tensor == pattern;
  };
  const size_t count = std::erase_if(entries, is_meant);
  if (count == 0 && pattern != "*") {
    return absl::NotFoundError(
        absl::StrCat("the job has no tap '", pattern, "'; it has ",
                     entries.empty() ? "none" : absl::StrJoin(Describe(), "; ")));
  }
  RETURN_IF_ERROR(Replace(std::move(entries), versions));
  return absl::StrCat("removed ", count, " tap(s)");
}

std::vector<JobTaps::Entry> JobTaps::entries() const {
  const MutexLock lock(mutex_);
  return entries_;
}

absl::Status JobTaps::Replace(std::vector<Entry> entries, const VersionSet& versions) {
  const auto swap = [&] {
    const MutexLock lock(mutex_);
    entries_.swap(entries);
  };
  swap();
  absl::Status status = Apply(versions);
  if (!status.ok()) {
    swap();
    Apply(versions).IgnoreError();  // The old taps were in place a moment ago.
  }
  return status;
}

std::vector<std::string> JobTaps::Expire() {
  const absl::Duration now = clock_.Elapsed();
  const MutexLock lock(mutex_);
  std::vector<std::string> expired;
  for (const Entry& entry : entries_) {
    if (entry.expires_at <= now) expired.push_back(entry.tap.tensor);
  }
  std::erase_if(entries_, [now](const Entry& entry) { return entry.expires_at <= now; });
  return expired;
}

absl::Status JobTaps::Apply(const VersionSet& versions) const {
  std::vector<Tap> taps;
  std::ranges::transform(entries(), std::back_inserter(taps), &Entry::tap);
  absl::Status status;
  for (const auto& version : versions.All()) status.Update(version->model().SetTaps(taps));
  return status;
}

std::vector<std::string> JobTaps::Describe() const {
  std::vector<std::string> lines;
  std::ranges::transform(entries(), std::back_inserter(lines), [&](const Entry& entry) {
    return DescribeTap(entry.tap) + DescribeExpiry(entry.expires_at - clock_.Elapsed());
  });
  return lines;
}

}  // namespace graphtap
