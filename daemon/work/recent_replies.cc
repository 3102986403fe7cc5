#include "daemon/work/recent_replies.h"

#include <absl/strings/str_cat.h>

namespace graphtap {
namespace {

// A few failed or slow requests are a matter for the log, and not for a health check.
constexpr uint64_t kFewestToJudge = 5;

int64_t SliceNumberAt(absl::Duration now) { return absl::ToInt64Seconds(now) / 10; }

}  // namespace

void RecentReplies::Add(absl::Duration now, Outcome outcome, bool is_slow) {
  if (outcome == Outcome::kMalformed || outcome == Outcome::kRefused) return;
  // A caller that gave up says only that the model is slow, and only if it waited for long.
  if (outcome == Outcome::kAbandoned && !is_slow) return;
  const int64_t number = SliceNumberAt(now);
  Slice& slice = slices_[static_cast<uint64_t>(number) % slices_.size()];
  if (slice.number != number) slice = {number};
  ++slice.ran;
  if (outcome == Outcome::kModelError) ++slice.model_errors;
  if (outcome == Outcome::kNonFinite) ++slice.nonfinite;
  if (is_slow) ++slice.slow;
}

std::string RecentReplies::FindTrouble(absl::Duration now) const {
  Slice all;
  for (const Slice& slice : slices_) {
    if (SliceNumberAt(now) - slice.number >= std::ssize(slices_)) continue;
    all.ran += slice.ran;
    all.model_errors += slice.model_errors;
    all.nonfinite += slice.nonfinite;
    all.slow += slice.slow;
  }
  const auto describe = [&](uint64_t count, absl::string_view what) {
    return absl::StrCat(count, " of its ", all.ran, " request(s) in the last 5 minutes ", what);
  };
  if (all.model_errors >= kFewestToJudge && all.model_errors > all.ran / 2)
    return describe(all.model_errors, "failed inside the model");
  if (all.nonfinite > 0) return describe(all.nonfinite, "got a NaN or an infinity");
  if (all.slow >= kFewestToJudge && all.slow > all.ran / 10)
    return describe(all.slow, "took longer than slow_after");
  return "";
}

}  // namespace graphtap
