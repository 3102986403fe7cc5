// Sums up how a candidate's answers differ from a model's, for `replay` and for a shadow alike.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <absl/time/time.h>

#include "graphtap/proto/profile.pb.h"
#include "graphtap/runtime/session.h"
#include "proto/sketches/quantile_sketch.h"
#include "recorder/comparison/difference.h"

namespace graphtap {

// What one version made of one request.
struct VersionAnswer {
  absl::Status status;
  std::string failed_node;
  std::map<std::string, Tensor> outputs;
  std::optional<absl::Duration> time;
};

// Returns how long this thread has run.
absl::Duration ThreadCpuTime();

// Runs a step whose prints are thrown away. The time is this thread's on the CPU, so that other
// work on the machine does not count. `draws` may be null.
VersionAnswer AnswerSilently(const Plan& plan, std::span<const std::string> output_keys,
                             std::span<const Tensor> feeds, RunOptions options, Listener* draws);

// The two answers to one request, compared.
struct RequestDifference {
  static RequestDifference Of(const VersionAnswer& before, const VersionAnswer& now,
                              const Tolerance& tolerance);

  // In rising order of gravity.
  enum class Verdict : uint8_t { kSame, kMendedFailure, kDiffers, kNewNan, kNewFailure };

  // Worse requests have higher ranks.
  std::pair<Verdict, double> rank() const { return {verdict, relative_error}; }

  Verdict verdict = Verdict::kSame;
  std::string problem;  // It quotes no value.
  double relative_error = 0;
  std::vector<std::pair<std::string, TensorDifference>> outputs;
  std::optional<std::pair<absl::Duration, absl::Duration>> times;
};

// Its memory is bounded. Not thread-safe.
class ComparisonTally {
 public:
  static constexpr size_t kWorstRequests = 5;

  // Returns whether the request is among the worst so far.
  bool Add(const std::string& id, const RequestDifference& difference);
  void Skip(uint64_t count = 1) { summary_.set_skipped(summary_.skipped() + count); }

  // Says where the versions part for a request that has been added.
  void NoteParting(const std::string& id, const proto::Comparison::Parting& parting);

  bool is_among_worst(const std::string& id) const;
  bool is_empty() const { return summary_.requests() + summary_.skipped() == 0; }

  proto::Comparison Summarize(const std::string& candidate);

 private:
  struct ErrorSpread {
    void Add(double error);
    void Store(proto::Comparison::Spread& spread);

    QuantileSketch errors;
    double max = 0;
  };
  struct OutputTally {
    proto::Comparison::Output counts;
    ErrorSpread error;
    ErrorSpread relative_error;
  };
  struct WorstRequest {
    std::pair<RequestDifference::Verdict, double> rank;
    proto::Comparison::Request request;
  };

  proto::Comparison summary_;  // Only its counts are kept up.
  std::map<std::string, OutputTally> outputs_;
  std::array<QuantileSketch, 2> seconds_;
  std::vector<WorstRequest> worst_;
  std::vector<proto::Comparison::Parting> partings_;
};

// Returns lines for people.
std::string DescribeComparison(const proto::Comparison& comparison);

}  // namespace graphtap
