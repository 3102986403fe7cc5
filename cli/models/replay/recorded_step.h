// Finding a step in a log, with what it takes to run it again.
#pragma once

#include <deque>

#include "graphtap/proto/event.pb.h"
#include "recorder/model.h"

namespace graphtap {

struct RecordedStep {
  std::string run;
  int64_t step = 0;
  proto::BlackBox box;
};

// By its request's id, or by its number if `request` is empty. Of several with one id, the last.
absl::StatusOr<RecordedStep> FindRecordedStep(const std::string& path, const std::string& request,
                                              int64_t step);

absl::StatusOr<ModelSpec> SpecOf(const proto::BlackBox& box);

// Whether check_numerics is what failed the step.
bool FailedOnNumerics(const proto::BlackBox& box);

// A node's or a tensor's name less those of the calls around it, which each export numbers afresh.
std::string WithoutCalls(absl::string_view name);

// Gives random ops the bits that they had.
class RecordedDraws : public Listener {
 public:
  explicit RecordedDraws(const proto::BlackBox& box);

  void OnDraw(absl::string_view node, RandomDraw& draw) override;

 private:
  std::map<std::string, std::deque<RandomDraw>, std::less<>> draws_;
};

}  // namespace graphtap
