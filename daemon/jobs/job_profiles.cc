#include "daemon/jobs/job_profiles.h"

#include "base/shortage.h"
#include "recorder/profiles/tensor_profiler.h"

namespace graphtap {

void JobProfiles::Update(const std::vector<std::shared_ptr<Version>>& versions) {
  // Calls come about a second apart, and one that is a little early must not miss its window.
  constexpr absl::Duration kSlack = absl::Milliseconds(500);
  const absl::Duration now = context_.Now();
  for (const std::shared_ptr<Version>& version : versions) {
    if (std::ranges::count(entries_, version, &Entry::version) == 0)
      entries_.push_back({version, now + version->job().profile_every});
  }
  for (auto& [version, due] : entries_) {
    const bool has_gone = std::ranges::count(versions, version) == 0;
    if (has_gone || now + kSlack >= due) {
      Record(*version);
      due = std::max(due, now - kSlack) + version->job().profile_every;
    } else {
      version->model().profiler().Fold(version->model());
    }
    if (has_gone) version.reset();
  }
  std::erase_if(entries_, [](const Entry& entry) { return entry.version == nullptr; });
}

void JobProfiles::Record(const Version& version) {
  // The writer counts and reports its drops.
  CatchShortage([&] {
    std::optional<proto::Profile> profile = version.model().profiler().TakeWindow(version.model());
    if (!profile) return absl::OkStatus();
    profile->set_job(context_.name);
    profile->set_version(version.number());
    profile->set_period_seconds(absl::ToDoubleSeconds(version.job().profile_every));
    return context_.run->Profile(DescribeProfile(*profile), profile->SerializeAsString());
  }).IgnoreError();
}

}  // namespace graphtap
