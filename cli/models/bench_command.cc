#include <random>

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>

#include "base/status.h"
#include "cli/commands.h"
#include "cli/models/headings.h"
#include "cli/models/model_flags.h"
#include "cli/models/model_run.h"
#include "cli/models/time_by_op.h"
#include "program/streams.h"

namespace graphtap {
namespace {

// Keeps a uniform sample of step times in bounded memory, by reservoir sampling.
class Timings {
 public:
  void Add(double micros) {
    constexpr uint64_t kMaxKept = 1'000'000;
    ++count_;
    if (kept_.size() < kMaxKept) {
      kept_.push_back(micros);
    } else if (const uint64_t slot = random_() % count_; slot < kMaxKept) {
      kept_[slot] = micros;
    }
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

// Reads a duration, in which a bare number means seconds.
absl::StatusOr<absl::Duration> ParseSeconds(const std::string& text) {
  double seconds = 0;
  if (!absl::SimpleAtod(text, &seconds)) return ParsePositiveDuration(text);
  if (seconds > 0 && std::isfinite(seconds)) return absl::Seconds(seconds);
  return InvalidArgument("'", text, "' is not above 0");
}

class Bench final : public Command {
 public:
  Help Describe() const override {
    return {
        kBenchHeading.name, kBenchHeading.summary,
        "graphtap bench conf/models/thermostat.pbtxt --init init --fetch temperature --seconds 1\n"
        "graphtap bench model.pb --feed x=x.npy --fetch y --by op"};
  }

  void Declare(Flags& flags) override {
    flags_.Declare(flags);
    flags.Parsed("--seconds", "S", budget_, ParseSeconds,
                 "How long to measure: seconds or a duration (3, or until --steps are done)");
    flags.Choice("--by", by_, {"op", "node"}, "List the time of each; that makes small ops slower");
    flags.Choice("--format", format_, {"text", "json"}, "How to print the result (text)");
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(flags_.CompleteSpec());
    Listener silence;
    ASSIGN_OR_RETURN(const auto run, ModelRun::Start(flags_.spec, flags_.logdir, {&silence}));
    RETURN_IF_ERROR(run->Step());  // Warms up.
    RETURN_IF_ERROR(run->TraceTo(flags_.trace));

    const absl::Duration budget =
        budget_.value_or(flags_.steps > 0 ? absl::InfiniteDuration() : absl::Seconds(3));
    const Clock& clock = SystemClock();
    const absl::Duration deadline = clock.Elapsed() + budget;
    Timings timings;
    TimeByOp profile(by_ == "node");
    absl::Duration end;
    do {
      const absl::Duration start = clock.Elapsed();
      RETURN_IF_ERROR(run->Step(by_.empty() ? nullptr : &profile));
      end = clock.Elapsed();
      timings.Add(absl::ToDoubleMicroseconds(end - start));
    } while (end < deadline && timings.count() != flags_.steps);
    RETURN_IF_ERROR(run->Finish(flags_.out));

    const double median = timings.Quantile(0.5);
    const double p99 = timings.Quantile(0.99);
    if (format_ == "text") {
      return WriteOutput(absl::StrFormat("median %.3f us, p99 %.3f us, over %d steps\n%s", median,
                                         p99, timings.count(),
                                         by_.empty() ? "" : profile.ToText(timings.count())));
    }
    std::string out;
    Json json(&out);
    json.Object([&] {
      json.Key("median_us").Raw(absl::StrFormat("%.3f", median));
      json.Key("p99_us").Raw(absl::StrFormat("%.3f", p99));
      json.Key("steps").Number(timings.count());
      if (!by_.empty()) profile.Write(timings.count(), json.Key("ops"));
    });
    return WriteOutput(out + "\n");
  }

 private:
  ModelFlags flags_;
  std::optional<absl::Duration> budget_;
  std::string by_;
  std::string format_ = "text";
};

}  // namespace

std::unique_ptr<Command> BenchCommand() { return std::make_unique<Bench>(); }

}  // namespace graphtap
