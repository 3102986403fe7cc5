#include <random>

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>

#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/model_flags.h"
#include "cli/output/streams.h"
#include "cli/work/model_run.h"

namespace graphtap {
namespace {

// An even sample of step times, in bounded memory.
class Timings {
 public:
  void Add(double micros) {
    constexpr uint64_t kMaxKept = 1'000'000;
    const uint64_t slot = count_ < kMaxKept ? count_ : random_() % (count_ + 1);
    if (count_++ < kMaxKept) kept_.emplace_back();
    if (slot < kMaxKept) kept_[slot] = micros;
  }

  double Quantile(double fraction) {
    const auto nth =
        kept_.begin() + static_cast<ptrdiff_t>(fraction * static_cast<double>(kept_.size()));
    std::ranges::nth_element(kept_, nth);
    return *nth;
  }

  int64_t count() const { return static_cast<int64_t>(count_); }

 private:
  std::vector<double> kept_;
  uint64_t count_ = 0;
  std::mt19937_64 random_{std::random_device()()};
};

class Bench final : public Command {
 public:
  Help Describe() const override {
    return {
        "bench",
        "Time a graph's steps. Prints are made, and recorded with --logdir, but not shown.",
        "graphtap bench conf/models/thermostat.pbtxt --init init --fetch temperature --seconds 1\n"
        "graphtap bench model.pb --feed x=x.npy --fetch y --format json"};
  }

  void Declare(Flags& flags) override {
    const auto set_seconds = [this](const std::string& text) {
      const bool is_valid =
          absl::SimpleAtod(text, &seconds_) && seconds_ > 0 && std::isfinite(seconds_);
      return is_valid ? absl::OkStatus() : InvalidArgument("must be a number above 0");
    };
    flags_.Declare(flags);
    flags.Parsed("--seconds", "S", set_seconds,
                 "How long to measure (3, or until --steps are done)");
    flags.Choice("--format", format_, {"text", "json"}, "How to print the result (text)");
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(flags_.Check());
    Listener silence;
    ASSIGN_OR_RETURN(const auto run, ModelRun::Start(flags_.spec, flags_.logdir, &silence));
    RETURN_IF_ERROR(run->Step());  // Warms up.

    constexpr double kDefaultSeconds = 3;
    const absl::Duration budget = seconds_ > 0       ? absl::Seconds(seconds_)
                                  : flags_.steps > 0 ? absl::InfiniteDuration()
                                                     : absl::Seconds(kDefaultSeconds);
    const Clock& clock = SystemClock();
    const absl::Duration deadline = clock.Elapsed() + budget;
    Timings timings;
    for (absl::Duration end;
         timings.count() == 0 || (end < deadline && timings.count() != flags_.steps);) {
      const absl::Duration start = clock.Elapsed();
      RETURN_IF_ERROR(run->Step());
      end = clock.Elapsed();
      timings.Add(absl::ToDoubleMicroseconds(end - start));
    }
    RETURN_IF_ERROR(run->Finish(flags_.out));

    const double median = timings.Quantile(0.5);
    const double p99 = timings.Quantile(0.99);
    return WriteOutput(format_ == "json"
                           ? absl::StrFormat("{\"median_us\":%.3f,\"p99_us\":%.3f,\"steps\":%d}\n",
                                             median, p99, timings.count())
                           : absl::StrFormat("median %.3f us, p99 %.3f us, over %d steps\n", median,
                                             p99, timings.count()));
  }

 private:
  ModelFlags flags_;
  double seconds_ = 0;
  std::string format_ = "text";
};

}  // namespace

std::unique_ptr<Command> BenchCommand() { return std::make_unique<Bench>(); }

}  // namespace graphtap
