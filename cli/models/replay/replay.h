// Runs recorded steps again.
#pragma once

#include "base/units.h"
#include "cli/models/replay/recorded_step.h"
#include "graphtap/proto/profile.pb.h"
#include "graphtap/reader/log_reader.h"
#include "recorder/comparison/difference.h"

namespace graphtap {

// The most of one version's tensors that are kept to compare another's with.
inline constexpr uint64_t kMaxReplayKeptBytes = 8 * kGiB;

// Prints what it finds, as does the next. Returns ABORTED if the step does not do what it did when
// it was recorded. `out` is as for `graphtap run`.
absl::Status ReplayStep(const RecordedStep& recorded, const ModelSpec& spec,
                        const std::string& out);

struct Candidate {
  void ApplyTo(ModelSpec& spec) const {
    spec.path = path;
    spec.session.allow_bfloat16 = allows_bfloat16.value_or(spec.session.allow_bfloat16);
  }

  std::string path;
  std::optional<bool> allows_bfloat16;  // By default, it does if the recorded model did.
};

// Runs the step on `spec`'s model and on `other`, and names the first tensor that differs. Returns
// whether both gave the same outputs, or both failed with the same code.
absl::StatusOr<bool> CompareVersions(const proto::BlackBox& box, ModelSpec spec,
                                     const Candidate& candidate, const Tolerance& tolerance);

struct TrafficReplay {
  std::string log;
  ReadOptions options;
  std::string model;  // Where the recorded model is, if it has moved.
  Candidate candidate;
  SessionOptions session;
  Tolerance tolerance;
};

// Runs every request of the log that passes the filter, and has its inputs, on the candidate.
absl::StatusOr<proto::Comparison> ReplayTraffic(const TrafficReplay& replay);

}  // namespace graphtap
