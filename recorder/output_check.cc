#include "recorder/output_check.h"

#include <algorithm>
#include <cmath>

#include "base/shortage.h"
#include "base/status.h"
#include "graphtap/base/clock.h"
#include "graphtap/runtime/taps.h"
#include "runtime/cpu/statistics.h"

namespace graphtap {
namespace {

constexpr absl::Duration kLeastCostOfARerun = absl::Seconds(1);
constexpr absl::Duration kMostDebtOfReruns = absl::Seconds(9);
constexpr int kCostPerRerunTime = 20;

// Passes on the op to blame. The step has said all the rest once already.
class BlameListener final : public Listener {
 public:
  explicit BlameListener(Listener* next) : next_(*next) {}

  void OnNumerics(const NumericsEvent& numerics) override { next_.OnNumerics(numerics); }
  void OnPrint(const PrintEvent& print) override {
    if (print.prints_left != nullptr) ++*print.prints_left;
  }

 private:
  Listener& next_;
};

}  // namespace

const Tensor* FindBadOutput(OutputCheck check, std::span<const Tensor> outputs) {
  if (check == OutputCheck::kOff) return nullptr;
  for (const Tensor& output : outputs) {
    if (IsAllFinite(output, /*threads=*/1)) continue;
    if (check == OutputCheck::kNonFinite || Statistics::Of(output).nans > 0) return &output;
  }
  return nullptr;
}

absl::Duration NumericsRerun::last_duration() const {
  const MutexLock lock(mutex_);
  return last_duration_;
}

bool NumericsRerun::TryToStart(absl::Duration now) {
  const MutexLock lock(mutex_);
  if (is_running_ || paid_at_ > now + kMostDebtOfReruns) return false;
  is_running_ = true;
  return true;
}

absl::Status NumericsRerun::Run(Session& session, StepSpec spec, std::span<const Tensor> feeds,
                                RunOptions options, Listener& listener) {
  const absl::Duration start = SystemClock().Elapsed();
  if (!TryToStart(start)) return absl::UnavailableError("too many have been just now");
  spec.check_numerics = NumericsCheck::kRecord;
  BlameListener blame(&listener);
  Listener* const only_listener = &blame;
  options.listeners = {&only_listener, 1};
  options.profiler = nullptr;
  const absl::Status status = CatchShortage([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::unique_ptr<Plan> plan, session.Prepare(spec));
    options.timeout -= SystemClock().Elapsed() - start;
    return plan->RunWith(feeds, options).status();
  });

  const absl::Duration end = SystemClock().Elapsed();
  const MutexLock lock(mutex_);
  is_running_ = false;
  last_duration_ = end - start;
  paid_at_ =
      std::max(paid_at_, end) + std::max(kLeastCostOfARerun, kCostPerRerunTime * (end - start));
  // The message of an op's error could quote the caller's values.
  return status.ok()
             ? status
             : absl::Status(status.code(), absl::StrCat("that ended with ",
                                                        absl::StatusCodeToString(status.code())));
}

}  // namespace graphtap
