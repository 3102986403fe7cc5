#include "dashboard/parameters.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "graphtap/base/clock.h"
#include "http/message.h"
#include "present/describe.h"

namespace graphtap {

Parameters::Parameters(absl::string_view target) {
  const size_t mark = target.find('?');
  if (mark == absl::string_view::npos) return;
  for (const absl::string_view part :
       absl::StrSplit(target.substr(mark + 1), '&', absl::SkipEmpty())) {
    std::pair<std::string, std::string> pair = absl::StrSplit(part, absl::MaxSplits('=', 1));
    std::ranges::replace(pair.second, '+', ' ');
    values_.emplace(DecodePercents(pair.first), DecodePercents(pair.second));
  }
}

std::vector<std::string> Parameters::All(const std::string& name) {
  known_.push_back(name);
  std::vector<std::string> all;
  for (auto [entry, end] = values_.equal_range(name); entry != end; ++entry) {
    if (!entry->second.empty()) all.push_back(entry->second);
  }
  return all;
}

std::optional<std::string> Parameters::Text(const std::string& name) {
  std::vector<std::string> all = All(name);
  if (all.size() > 1) Reject(name, "can be given only once");
  return all.empty() ? std::nullopt : std::optional(std::move(all[0]));
}

std::string Parameters::Required(const std::string& name) {
  const std::optional<std::string> text = Text(name);
  if (!text) Reject(name, "is missing");
  return text.value_or("");
}

std::optional<double> Parameters::Real(const std::string& name) {
  const std::optional<std::string> text = Text(name);
  if (!text) return std::nullopt;
  if (double number = 0; absl::SimpleAtod(*text, &number)) return number;
  Reject(name, "must be a number");
  return std::nullopt;
}

std::optional<int64_t> Parameters::Integer(const std::string& name, int64_t min, int64_t max) {
  const std::optional<std::string> text = Text(name);
  if (!text) return std::nullopt;
  if (int64_t number = 0; absl::SimpleAtoi(*text, &number) && number >= min && number <= max)
    return number;
  Reject(name, max == INT64_MAX ? "must be a whole number"
                                : absl::StrCat("must be a whole number from ", min, " to ", max));
  return std::nullopt;
}

std::optional<size_t> Parameters::Choice(const std::string& name,
                                         const std::vector<absl::string_view>& choices) {
  const std::optional<std::string> text = Text(name);
  if (!text) return std::nullopt;
  if (const auto found = std::ranges::find(choices, *text); found != choices.end())
    return found - choices.begin();
  Reject(name, "must be one of " + absl::StrJoin(choices, ", "));
  return std::nullopt;
}

std::pair<double, double> Parameters::Times(const std::string& since, const std::string& until) {
  const absl::Time now = SystemClock().Now();
  const auto read = [&](const std::string& name, double open, const auto& parse) {
    const std::optional<std::string> text = Text(name);
    const absl::StatusOr<double> time = text ? parse(*text) : open;
    if (!time.ok())
      Reject(name, absl::StrCat("must be seconds since 1970, an age or a date: ",
                                time.status().message()));
    return time.value_or(open);
  };
  const double first =
      read(since, -HUGE_VAL, [&](const std::string& text) { return ParseSince(text, now); });
  return {first, read(until, HUGE_VAL,
                      [&](const std::string& text) { return ParseUntil(text, now, first); })};
}

std::vector<Kind> Parameters::Kinds() {
  std::vector<Kind> kinds;
  const std::string names = absl::StrJoin(All("kind"), ",");
  for (const absl::string_view name : absl::StrSplit(names, ',', absl::SkipEmpty())) {
    const std::optional<Kind> kind = ParseKind(name);
    if (!kind) Reject("kind", "must be some of " + absl::StrJoin(KindNames(), ", "));
    kinds.push_back(kind.value_or(Kind::kOther));
  }
  return kinds;
}

Filter Parameters::ReadFilter() {
  Filter filter{.runs = All("run"),
                .tags = All("tag"),
                .nodes = All("node"),
                .kinds = Kinds(),
                .grep = Text("grep").value_or(""),
                .only_failures = Choice("failures", {"all", "only"}) == 1};
  if (!filter.grep.empty()) filter.describe = DescribeWithOrigin;
  for (const FilterKey& key : RequestFilterKeys()) {
    const std::string name = absl::StrReplaceAll(key.name, {{"-", "_"}});
    for (const std::string& text : All(name)) {
      if (const absl::Status status = key.add(text, filter); !status.ok())
        Reject(name, status.message());
    }
  }
  const std::optional<int64_t> step = Integer("step");
  filter.min_step = Integer("min_step").value_or(step.value_or(filter.min_step));
  filter.max_step = Integer("max_step").value_or(step.value_or(filter.max_step));
  std::tie(filter.min_wall_time, filter.max_wall_time) = Times("since", "until");
  return filter;
}

TensorForm Parameters::ReadTensorForm() {
  return static_cast<TensorForm>(Choice("tensors", {"elements", "preview"}).value_or(0));
}

void Parameters::Reject(absl::string_view name, absl::string_view reason) {
  status_.Update(InvalidArgument(name, ": ", reason));
}

absl::Status Parameters::Finish() const {
  for (const auto& [name, value] : values_) {
    if (std::ranges::count(known_, name) > 0) continue;
    return InvalidArgument(name, ": unknown parameter; this route takes ",
                           known_.empty() ? "none" : absl::StrJoin(known_, ", "));
  }
  return status_;
}

}  // namespace graphtap
