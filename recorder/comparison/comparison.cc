#include "recorder/comparison/comparison.h"

#include <algorithm>
#include <ctime>

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include "base/shortage.h"
#include "recorder/step_notes.h"

namespace graphtap {
namespace {

using Verdict = RequestDifference::Verdict;

double MedianOf(QuantileSketch& sketch) { return sketch.Quantiles(std::array{0.5})[0]; }

std::string DescribeParting(const proto::Comparison::Parting& parting) {
  if (parting.tensor().empty()) {
    return absl::StrCat("none of the ", parting.is_partial() ? "first " : "",
                        parting.compared_tensors(),
                        " tensor(s) that have the same name in both differs");
  }
  return absl::StrCat("they part at '", parting.tensor(), "'");
}

void AppendOutput(const proto::Comparison::Output& output, std::string& text) {
  absl::StrAppend(&text, "\n  output ", output.name(), ": differs in ", output.differing());
  if (output.rows() > 0) {
    absl::StrAppend(&text, "; the top class changed in ", output.changed_top_classes(), " of ",
                    output.rows(), " row(s)");
  }
  const auto append = [&](const char* name, const proto::Comparison::Spread& spread) {
    absl::StrAppendFormat(&text, "\n    %s  median %.3g, 90%% %.3g, 99%% %.3g, most %.3g", name,
                          spread.median(), spread.p90(), spread.p99(), spread.max());
  };
  if (output.has_error()) append("error         ", output.error());
  if (output.has_relative_error()) append("relative error", output.relative_error());
}

}  // namespace

absl::Duration ThreadCpuTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::DurationFromTimespec(time);
}

VersionAnswer AnswerSilently(const Plan& plan, std::span<const std::string> output_keys,
                             std::span<const Tensor> feeds, RunOptions options, Listener* draws) {
  StepNotes notes;
  const std::array<Listener*, 2> listeners = {&notes, draws};
  options.listeners = std::span(listeners).first(draws != nullptr ? 2 : 1);
  const absl::Duration start = ThreadCpuTime();
  absl::StatusOr<std::vector<Tensor>> fetched = plan.RunWith(feeds, options);
  VersionAnswer answer{fetched.status(), notes.failed_node, {}, ThreadCpuTime() - start};
  for (size_t i = 0; fetched.ok() && i < output_keys.size(); ++i)
    answer.outputs[output_keys[i]] = std::move((*fetched)[i]);
  return answer;
}

RequestDifference RequestDifference::Of(const VersionAnswer& before, const VersionAnswer& now,
                                        const Tolerance& tolerance) {
  if (!before.status.ok()) return {now.status.ok() ? Verdict::kMendedFailure : Verdict::kSame};
  if (!now.status.ok()) {
    return {Verdict::kNewFailure,
            absl::StrCat("it fails with ", absl::StatusCodeToString(now.status.code()),
                         now.failed_node.empty() ? "" : " at '" + now.failed_node + "'")};
  }
  RequestDifference all;
  if (before.time && now.time) all.times = {*before.time, *now.time};
  for (const auto& [name, reference] : before.outputs) {
    const auto given = now.outputs.find(name);
    const TensorDifference found = TensorDifference::Of(
        reference, given != now.outputs.end() ? given->second : Tensor(), tolerance);
    all.outputs.emplace_back(name, found);
    const Verdict verdict = found.has_new_nonfinite ? Verdict::kNewNan : Verdict::kDiffers;
    if (!found.differs() || std::pair(verdict, found.relative_error) <= all.rank()) continue;
    all.verdict = verdict;
    all.relative_error = found.relative_error;
    all.problem = absl::StrFormat("'%s' has a relative error of %.3g", name, found.relative_error);
    if (found.has_new_nonfinite) all.problem = "'" + name + "' has a NaN or an infinity";
    if (!found.is_comparable)
      all.problem = "'" + name + "' is missing, or of another shape or dtype";
  }
  return all;
}

void ComparisonTally::ErrorSpread::Add(double error) {
  errors.Add({error, 1, 1});
  max = std::max(max, error);
}

void ComparisonTally::ErrorSpread::Store(proto::Comparison::Spread& spread) {
  const std::vector<double> at = errors.Quantiles(std::array{0.5, 0.9, 0.99});
  spread.set_median(at[0]);
  spread.set_p90(at[1]);
  spread.set_p99(at[2]);
  spread.set_max(max);
}

bool ComparisonTally::Add(const std::string& id, const RequestDifference& difference) {
  const auto one_if = [&](Verdict verdict) { return difference.verdict == verdict ? 1 : 0; };
  summary_.set_requests(summary_.requests() + 1);
  summary_.set_differing(summary_.differing() + one_if(Verdict::kDiffers));
  summary_.set_new_nans(summary_.new_nans() + one_if(Verdict::kNewNan));
  summary_.set_new_failures(summary_.new_failures() + one_if(Verdict::kNewFailure));
  summary_.set_mended_failures(summary_.mended_failures() + one_if(Verdict::kMendedFailure));
  if (difference.times) {
    seconds_[0].Add({absl::ToDoubleSeconds(difference.times->first), 1, 1});
    seconds_[1].Add({absl::ToDoubleSeconds(difference.times->second), 1, 1});
  }
  for (const auto& [name, found] : difference.outputs) {
    auto& [counts, error, relative_error] = outputs_[name];
    counts.set_differing(counts.differing() + (found.differs() ? 1 : 0));
    counts.set_rows(counts.rows() + found.rows);
    counts.set_changed_top_classes(counts.changed_top_classes() + found.changed_top_classes);
    if (!found.is_comparable) continue;
    error.Add(found.error);
    relative_error.Add(found.relative_error);
  }

  if (difference.verdict < Verdict::kDiffers || is_among_worst(id)) return false;
  const auto place =
      std::ranges::upper_bound(worst_, difference.rank(), std::greater(), &WorstRequest::rank);
  if (place - worst_.begin() == kWorstRequests) return false;
  proto::Comparison::Request& request = worst_.insert(place, {difference.rank()})->request;
  request.set_id(id);
  request.set_problem(difference.problem);
  request.set_relative_error(difference.relative_error);
  if (worst_.size() > kWorstRequests) worst_.pop_back();
  return true;
}

bool ComparisonTally::is_among_worst(const std::string& id) const {
  return std::ranges::any_of(worst_,
                             [&](const WorstRequest& one) { return one.request.id() == id; });
}

void ComparisonTally::NoteParting(const std::string& id,
                                  const proto::Comparison::Parting& parting) {
  partings_.push_back(parting);
  for (WorstRequest& one : worst_) {
    if (one.request.id() == id) *one.request.mutable_parting() = parting;
  }
}

proto::Comparison ComparisonTally::Summarize(const std::string& candidate) {
  proto::Comparison summary = summary_;
  summary.set_candidate(candidate);
  if (!seconds_[0].empty() && MedianOf(seconds_[0]) > 0)
    summary.set_latency_ratio(MedianOf(seconds_[1]) / MedianOf(seconds_[0]));
  for (auto& [name, tally] : outputs_) {
    proto::Comparison::Output& output = *summary.add_outputs() = tally.counts;
    output.set_name(name);
    if (tally.error.errors.empty()) continue;
    tally.error.Store(*output.mutable_error());
    tally.relative_error.Store(*output.mutable_relative_error());
  }
  for (const WorstRequest& one : worst_) *summary.add_worst() = one.request;
  const auto votes = [&](const proto::Comparison::Parting& parting) {
    const auto is_alike = [&](const auto& other) { return other.tensor() == parting.tensor(); };
    return parting.tensor().empty() ? 0 : std::ranges::count_if(partings_, is_alike);
  };
  if (!partings_.empty()) *summary.mutable_parting() = std::ranges::max(partings_, {}, votes);
  return summary;
}

std::string DescribeComparison(const proto::Comparison& comparison) {
  std::string text =
      absl::StrCat(comparison.candidate(), " on ", comparison.requests(),
                   " request(s): ", comparison.differing(), " differ, ", comparison.new_failures(),
                   " new failure(s), ", comparison.new_nans(), " new NaN(s)");
  if (comparison.mended_failures() > 0)
    absl::StrAppend(&text, ", ", comparison.mended_failures(), " no longer fail");
  if (comparison.skipped() > 0) absl::StrAppend(&text, "; ", comparison.skipped(), " skipped");
  if (comparison.has_latency_ratio())
    absl::StrAppendFormat(&text, "\n  its median step takes %.2f times as long",
                          comparison.latency_ratio());
  for (const proto::Comparison::Output& output : comparison.outputs()) AppendOutput(output, text);
  for (const proto::Comparison::Request& request : comparison.worst()) {
    absl::StrAppend(&text, "\n  request ", request.id(), ": ", request.problem(),
                    request.has_parting() ? "; " + DescribeParting(request.parting()) : "");
  }
  if (const proto::Comparison::Parting& parting = comparison.parting(); !parting.tensor().empty()) {
    absl::StrAppend(&text, "\n  the first tensor that differs is '", parting.tensor(), "'");
    if (!parting.source().empty())
      absl::StrAppend(&text, "\n    ", absl::StrReplaceAll(parting.source(), {{"\n", "\n      "}}));
  }
  return text;
}

}  // namespace graphtap
