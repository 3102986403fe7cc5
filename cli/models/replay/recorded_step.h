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
  std::string request;  // Its whole id, if it was found by one.
  std::string story;    // What the log says went wrong, as lines for people.
};

// Finds a step by its request's id or the start of that, or by its number if `request` is empty. If
// several steps have that id, returns the last.
absl::StatusOr<RecordedStep> FindRecordedStep(const std::string& path, const std::string& request,
                                              int64_t step);

absl::StatusOr<ModelSpec> SpecOf(const proto::BlackBox& box);

inline bool HasFeeds(const proto::BlackBox& box) {
  return box.feed_values_size() == box.feeds_size();
}

// Returns whether check_numerics is what failed the step.
bool FailedOnNumerics(const proto::BlackBox& box);

// Gives random ops the same random bits that they drew in the recorded step.
class RecordedDraws : public Listener {
 public:
  explicit RecordedDraws(const proto::BlackBox& box);

  void OnDraw(absl::string_view node, RandomDraw& draw) override;

 private:
  std::map<std::string, std::deque<RandomDraw>, std::less<>> draws_;
};

}  // namespace graphtap
