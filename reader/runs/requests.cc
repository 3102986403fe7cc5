#include "graphtap/reader/requests.h"

#include <algorithm>
#include <set>

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "graphtap/reader/contents.h"
#include "graphtap/reader/log_index.h"

namespace graphtap {
namespace {

// The records that have the ids may be of a kind, or have a tag, that is not to be shown.
Filter KeepOnlyRequests(const Filter& filter) {
  return {.runs = filter.runs,
          .min_step = filter.min_step,
          .max_step = filter.max_step,
          .min_wall_time = filter.min_wall_time,
          .max_wall_time = filter.max_wall_time,
          .requests = filter.requests,
          .request_prefixes = filter.request_prefixes,
          .trace_ids = filter.trace_ids,
          .headers = filter.headers};
}

std::string WithoutStar(absl::string_view id) { return std::string(absl::StripSuffix(id, "*")); }

// Returns those of the filter's ids that the search does not find whole.
absl::StatusOr<std::vector<std::string>> FindMissingIds(const Filter& filter,
                                                        RequestSearch search) {
  std::set<std::string, std::less<>> unseen(filter.requests.begin(), filter.requests.end());
  RETURN_IF_ERROR(search(KeepOnlyRequests(filter), [&](const Value& value) {
    if (unseen.empty()) return false;
    for (const absl::string_view id : DecodeRequestIds(value)) {
      if (const auto found = unseen.find(id); found != unseen.end()) unseen.erase(found);
    }
    return !unseen.empty();
  }));
  return std::vector(unseen.begin(), unseen.end());
}

// Reads the runs with `filter` in place of that in `options`.
absl::Status ReadRunsWith(const Filter& filter, std::span<const LogRun> runs, ReadOptions options,
                          absl::FunctionRef<absl::Status(const Batch&)> visit) {
  options.filter = filter;
  for (const LogRun& run : runs) RETURN_IF_ERROR(ReadRun(run, options, visit));
  return absl::OkStatus();
}

// The steps in which some requests left records.
class RequestSteps {
 public:
  absl::Status Add(const std::string& run, const Value& value) {
    range_.Include({value.step, value.step});
    if (value.has_graph_step) return absl::OkStatus();
    std::vector<int64_t>& steps = by_run_[run];
    if (!steps.empty() && steps.back() == value.step) return absl::OkStatus();
    steps.push_back(value.step);
    if (++count_ <= kMaxRequestSteps) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("over ", kMaxRequestSteps, " requests match; give a shorter range of time"));
  }

  void MoveTo(Filter& filter) {
    for (auto& [run, steps] : by_run_) std::ranges::sort(steps);
    filter.request_steps = std::make_shared<StepsByRun>(std::move(by_run_));
    filter.min_step = range_.first;
    filter.max_step = range_.last;
  }

 private:
  StepsByRun by_run_;
  AxisRange range_;
  size_t count_ = 0;
};

}  // namespace

absl::StatusOr<ResolvedIds> ResolveRequestIds(Filter& filter, RequestSearch search) {
  ResolvedIds result;
  ASSIGN_OR_RETURN(const std::vector<std::string> candidates, FindMissingIds(filter, search));
  result.missing = candidates;

  // An empty id is likely an unset variable, and must not match everything.
  Filter by_prefix = KeepOnlyRequests(filter);
  by_prefix.requests.clear();
  by_prefix.request_prefixes.clear();
  for (const std::string& id : candidates) {
    if (!id.empty()) by_prefix.request_prefixes.push_back(WithoutStar(id));
  }
  if (by_prefix.request_prefixes.empty()) return result;
  RETURN_IF_ERROR(search(by_prefix, [&](const Value& value) {
    if (result.missing.empty()) return false;
    for (const absl::string_view id : DecodeRequestIds(value)) {
      std::erase_if(result.missing, [&](const std::string& given) {
        return !given.empty() && absl::StartsWith(id, WithoutStar(given));
      });
    }
    return !result.missing.empty();
  }));

  for (const std::string& id : candidates) {
    if (std::ranges::count(result.missing, id) > 0 && !id.ends_with('*')) continue;
    std::erase(filter.requests, id);
    filter.request_prefixes.push_back(WithoutStar(id));
    if (!id.ends_with('*')) result.prefixes.push_back(id);
  }
  return result;
}

absl::StatusOr<ResolvedIds> ResolveRequestIds(std::span<const LogRun> runs, ReadOptions& options) {
  if (options.filter.requests.empty()) return ResolvedIds();
  const auto search = [&](const Filter& filter, absl::FunctionRef<bool(const Value&)> visit) {
    const absl::Status status = ReadRunsWith(filter, runs, options, [&](const Batch& batch) {
      return std::ranges::all_of(batch.values, visit) ? absl::OkStatus() : absl::CancelledError();
    });
    return absl::IsCancelled(status) ? absl::OkStatus() : status;
  };
  return ResolveRequestIds(options.filter, search);
}

absl::StatusOr<ResolvedIds> FindRequests(std::span<const LogRun> runs, IdMatch match,
                                         ReadOptions& options,
                                         absl::FunctionRef<void(const Batch&)> on_batch) {
  if (!options.filter.NamesRequests()) return ResolvedIds();
  RequestSteps steps;
  bool is_first_search = true;
  const auto search = [&](const Filter& filter, absl::FunctionRef<bool(const Value&)> visit) {
    // A second search would only repeat the notices of the first.
    const bool reports = std::exchange(is_first_search, false);
    return ReadRunsWith(filter, runs, options, [&](const Batch& batch) {
      if (reports) on_batch(batch);
      for (const Value& value : batch.values) {
        visit(value);
        RETURN_IF_ERROR(steps.Add(batch.run, value));
      }
      return absl::OkStatus();
    });
  };
  ResolvedIds result;
  if (match == IdMatch::kWhole) {
    ASSIGN_OR_RETURN(result.missing, FindMissingIds(options.filter, search));
  } else {
    ASSIGN_OR_RETURN(result, ResolveRequestIds(options.filter, search));
  }
  steps.MoveTo(options.filter);
  return result;
}

}  // namespace graphtap
