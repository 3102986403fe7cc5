#include "cli/models/replay/recorded_step.h"

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "cli/logs/log_files.h"
#include "cli/logs/reporter.h"
#include "graphtap/reader/requests.h"
#include "present/describe.h"
#include "present/flight_records.h"
#include "program/streams.h"
#include "recorder/comparison/parting.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

// Finds the last step among the records that pass the filter. Of two records of one step, it
// prefers one that has the feeds.
struct StepSearch {
  static constexpr size_t kMaxIdsToName = 3;

  void Visit(const std::string& run, const Value& value) {
    has_seen_it = true;
    if (ids.size() < kMaxIdsToName && !value.request_id.empty() && DecodeBatch(value).empty())
      ids.emplace(value.request_id);
    if (IsFailure(value)) {
      if (value.step != story_step) story.clear();
      story_step = value.step;
      absl::StrAppend(&story, KindName(value.kind), " ",
                      value.node.empty() ? value.tag : value.node, ": ", DescribeWithOrigin(value),
                      "\n");
    }
    std::optional<proto::BlackBox> box = DecodeBlackBox(value);
    if (!box) return;
    runs.insert(run);
    const bool is_same_step = found && found->run == run && found->step == value.step;
    if (is_same_step && HasFeeds(found->box)) return;
    if (!is_same_step) ++count;
    found = {run, value.step, *std::move(box)};
  }

  std::optional<RecordedStep> found;
  std::set<std::string> runs;
  std::set<std::string> ids;
  std::string story;  // The failures of `story_step`.
  int64_t story_step = 0;
  int64_t count = 0;
  bool has_seen_it = false;
};

absl::string_view WhyFeedsAreMissing(const proto::BlackBox& box) {
  if (!box.expired().empty()) return "have expired";
  return box.omitted().empty() ? "were too large to record"
                               : "are not whole, as the job omits some";
}

}  // namespace

absl::StatusOr<RecordedStep> FindRecordedStep(const std::string& path, const std::string& request,
                                              int64_t step) {
  ReadOptions options = LogReadOptions();
  if (request.empty()) {
    options.filter.min_step = step;
    options.filter.max_step = step;
  } else {
    options.filter.requests = {request};
  }
  ASSIGN_OR_RETURN(const LogListing listing, ListLog(path, options));
  ASSIGN_OR_RETURN(const ResolvedIds resolved, ResolveRequestIds(listing.runs, options));
  Reporter reporter;
  StepSearch search;
  for (const LogRun& run : listing.runs) {
    RETURN_IF_ERROR(ReadRun(run, options, [&](const Batch& batch) {
      reporter.Report(batch);
      for (const Value& value : batch.values) search.Visit(batch.run, value);
      return absl::OkStatus();
    }));
  }
  const std::string what =
      request.empty() ? absl::StrCat("step ", step) : "request '" + request + "'";
  if (!search.has_seen_it) return absl::NotFoundError(path + " has no record of " + what);
  if (!request.empty() && search.ids.size() > 1) {
    return InvalidArgument("several ids start with '", request, "', such as '",
                           absl::StrJoin(search.ids, "', '"), "'");
  }
  if (!resolved.prefixes.empty()) {
    // The request that was meant may have been trimmed away, and this one be another caller's.
    return absl::NotFoundError(absl::StrCat(path, " has no record of ", what, "; write '", request,
                                            "*' for '", absl::StrJoin(search.ids, ""), "'"));
  }
  if (!search.found) {
    return absl::FailedPreconditionError("the feeds of " + what +
                                         " were not recorded: a job keeps them with black_box or "
                                         "with record_requests = \"failures\" or \"all\", unless "
                                         "the request is refused before it runs");
  }
  if (search.runs.size() > 1) {
    return InvalidArgument(what, " is in the runs '", absl::StrJoin(search.runs, "', '"),
                           "': give one's directory");
  }
  if (!HasFeeds(search.found->box))
    return absl::FailedPreconditionError(
        absl::StrCat("the feeds of ", what, " ", WhyFeedsAreMissing(search.found->box)));
  if (search.count > 1) Warn(absl::StrCat(search.count, " steps have that id; this is the last"));
  if (!request.empty() && !search.ids.empty()) search.found->request = *search.ids.begin();
  if (search.story_step == search.found->step) search.found->story = std::move(search.story);
  return *std::move(search.found);
}

absl::StatusOr<ModelSpec> SpecOf(const proto::BlackBox& box) {
  const auto list = [](const auto& names) {
    return std::vector<std::string>(names.begin(), names.end());
  };
  ModelSpec spec{.path = box.model(),
                 .fetches = list(box.fetches()),
                 .targets = list(box.targets()),
                 .init = list(box.init()),
                 .signature = box.signature(),
                 .tags = list(box.tags())};
  spec.check_numerics = static_cast<NumericsCheck>(std::clamp(box.check_numerics(), 0, 2));
  spec.session.allow_bfloat16 = box.allowed_bfloat16();
  spec.takes_any_shape = true;  // It may have been a request.
  for (int i = 0; i < box.feeds_size(); ++i) {
    ASSIGN_OR_RETURN(const Tensor value,
                     Within("feed '" + box.feeds(i) + "'", FromProto(box.feed_values(i))));
    spec.feeds.push_back({box.feeds(i), "", value});
  }
  if (box.has_breach()) {
    spec.taps.push_back({.tensor = box.breach().tag(),
                         .range = Tap::Range{box.breach().low(), box.breach().high()},
                         .fails = box.breach().fails()});
  }
  return spec;
}

bool FailedOnNumerics(const proto::BlackBox& box) {
  return box.check_numerics() == static_cast<int>(NumericsCheck::kFail) && !box.culprit().empty();
}

RecordedDraws::RecordedDraws(const proto::BlackBox& box) {
  for (const proto::BlackBox::Draw& draw : box.draws())
    draws_[WithoutCalls(draw.node())].push_back(
        {draw.key(), draw.counter_low(), draw.counter_high()});
}

void RecordedDraws::OnDraw(absl::string_view node, RandomDraw& draw) {
  const auto found = draws_.find(WithoutCalls(node));
  if (found == draws_.end() || found->second.empty()) return;
  draw = found->second.front();
  found->second.pop_front();
}

}  // namespace graphtap
