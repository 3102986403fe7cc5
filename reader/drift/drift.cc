#include "graphtap/reader/drift.h"

#include <fnmatch.h>

#include <set>

#include "base/overloaded.h"
#include "base/status.h"
#include "graphtap/reader/contents.h"
#include "graphtap/reader/queries.h"
#include "proto/wire.h"
#include "reader/drift/distance.h"
#include "reader/drift/window_choice.h"

namespace graphtap {
namespace {

std::string LabelOf(const std::string& tensor, const ColumnName& column) {
  return std::visit(Overloaded{[&](std::monostate) { return tensor; },
                               [&](const auto& name) { return absl::StrCat(tensor, ":", name); }},
                    column);
}

bool IsNamedBy(const std::vector<std::string>& patterns, const std::string& tensor,
               const ColumnName& column) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return pattern == tensor || fnmatch(pattern.c_str(), tensor.c_str(), 0) == 0 ||
           fnmatch(pattern.c_str(), LabelOf(tensor, column).c_str(), 0) == 0;
  });
}

MergedColumn* FindColumn(MergedTensor& tensor, const ColumnName& name) {
  const auto found = tensor.columns.find(name);
  return found == tensor.columns.end() || found->second.sketch.weight == 0 ? nullptr
                                                                           : &found->second;
}

// Calls `visit` for each column that both sides have, and each feature that either has.
void ForEachSharedColumn(WindowPair& pair, const auto& visit) {
  for (auto& [key, recent] : pair.recent.tensors) {
    const auto baseline = pair.baseline.tensors.find(key);
    if (baseline == pair.baseline.tensors.end()) continue;
    std::set<ColumnName> names;
    for (const MergedTensor* const tensor : {&recent, &baseline->second}) {
      for (const auto& [name, column] : tensor->columns) names.insert(name);
    }
    for (const ColumnName& name : names) {
      const ColumnSide before{baseline->second, FindColumn(baseline->second, name)};
      const ColumnSide now{recent, FindColumn(recent, name)};
      if ((before.column != nullptr && now.column != nullptr) ||
          std::holds_alternative<std::string>(name)) {
        visit(key.first, key.second, name, before, now);
      }
    }
  }
}

size_t CountSharedColumns(WindowPair& pair) {
  size_t count = 0;
  ForEachSharedColumn(pair, [&](const auto&...) { ++count; });
  return count;
}

}  // namespace

ProfileSource ProfilesOfLog(std::string path, ReadOptions options,
                            std::function<void(const Notice&)> notify) {
  options.filter = {.runs = options.filter.runs, .kinds = {Kind::kProfile}};
  const auto reported = std::make_shared<std::set<std::string>>();
  return [path = std::move(path), options = std::move(options), notify = std::move(notify),
          reported](double since, absl::FunctionRef<void(absl::string_view)> visit) mutable {
    const auto report = [&](std::span<const Notice> notices) {
      for (const Notice& notice : notices) {
        if (notice.type == Notice::Type::kUnreadable)
          return absl::UnavailableError(notice.ToString());
        if (notify && reported->insert(notice.ToString()).second) notify(notice);
      }
      return absl::OkStatus();
    };
    options.filter.min_wall_time = since;
    ASSIGN_OR_RETURN(const LogListing listing, ListLog(path, options));
    RETURN_IF_ERROR(report(listing.notices));
    for (const LogRun& run : listing.runs) {
      RETURN_IF_ERROR(ReadRun(run, options, [&](const Batch& batch) {
        for (const Value& value : batch.values) visit(DecodeReport(value));
        return report(batch.notices);
      }));
    }
    return absl::OkStatus();
  };
}

std::string ColumnDrift::Label() const { return LabelOf(tensor, column); }

const ColumnDrift* DriftReport::FindEarliest(const std::string& job) const {
  const ColumnDrift* earliest = nullptr;
  for (const ColumnDrift& column : columns) {
    if (column.job != job || !column.has_drifted()) continue;
    if (earliest == nullptr ||
        std::pair(column.role, column.order) < std::pair(earliest->role, earliest->order)) {
      earliest = &column;
    }
  }
  return earliest;
}

absl::StatusOr<DriftReport> FindDrift(const ProfileSource& source, const DriftQuery& query) {
  const auto is_wanted = [&](const std::string& tensor, const ColumnName& column) {
    return (query.tensors.empty() || IsNamedBy(query.tensors, tensor, column)) &&
           !IsNamedBy(query.ignored, tensor, column);
  };
  ASSIGN_OR_RETURN(std::vector<WindowPair> pairs,
                   MergePairs(source, query, {&query.recent, 1}, is_wanted));
  DriftReport report;
  for (WindowPair& pair : pairs) {
    report.jobs.push_back({pair.job, pair.recent.windows, pair.baseline.windows, pair.recent.span,
                           pair.baseline.span, pair.hours.has_value()});
    for (const auto& [key, tensor] : pair.recent.tensors) {
      const auto before = pair.baseline.tensors.find(key);
      const auto is_shared = [&](const auto& entry) {
        return before != pair.baseline.tensors.end() &&
               before->second.columns.contains(entry.first);
      };
      if (!tensor.columns.empty() && std::ranges::none_of(tensor.columns, is_shared))
        report.jobs.back().tensors_without_baseline.push_back(key.second);
    }
    const size_t count = CountSharedColumns(pair);
    ForEachSharedColumn(pair, [&](ColumnDrift::Role role, const std::string& tensor,
                                  const ColumnName& name, ColumnSide before, ColumnSide now) {
      report.columns.push_back({MeasureDistance(name, before, now, count, query.min_distance),
                                pair.job, tensor, name, role, now.tensor.order, now.tensor.source,
                                before.tensor.View(before.column, name),
                                now.tensor.View(now.column, name), count});
    });
  }
  std::ranges::stable_sort(report.columns, std::greater(), [](const ColumnDrift& column) {
    return std::pair(column.has_drifted(), column.distance);
  });
  return report;
}

absl::Status AddDriftHistory(const ProfileSource& source, const DriftQuery& query, TimeRange range,
                             size_t slices, std::span<ColumnDrift> columns) {
  std::vector<std::optional<TimeRange>> ranges(slices);
  for (size_t i = 0; i < slices; ++i) {
    const auto edge = [&](size_t number) {
      return std::lerp(range.since, range.until,
                       static_cast<double>(number) / static_cast<double>(slices));
    };
    ranges[i] = {edge(i), edge(i + 1)};
  }
  const auto is_wanted = [&](const std::string& tensor, const ColumnName& name) {
    return std::ranges::any_of(columns, [&](const ColumnDrift& column) {
      return column.column == name && column.tensor == tensor;
    });
  };
  ASSIGN_OR_RETURN(std::vector<WindowPair> pairs, MergePairs(source, query, ranges, is_wanted));
  for (WindowPair& pair : pairs) {
    ForEachSharedColumn(pair, [&](ColumnDrift::Role role, const std::string& tensor,
                                  const ColumnName& name, ColumnSide before, ColumnSide now) {
      for (ColumnDrift& column : columns) {
        if (std::tie(column.job, column.role, column.tensor, column.column) !=
            std::tie(pair.job, role, tensor, name)) {
          continue;
        }
        column.history.push_back(
            {MeasureDistance(name, before, now, column.compared_columns, query.min_distance),
             pair.recent_range});
      }
    });
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> MergeProfiles(const ProfileSource& source,
                                                       TimeRange range) {
  std::map<std::string, MergedWindows> jobs;
  proto::Profile window;
  RETURN_IF_ERROR(source(range.since, [&](absl::string_view serialized) {
    const std::optional<WindowHead> head = WindowHead::Of(serialized);
    if (head && head->has_values && range.Contains(head->middle()) &&
        ParseMessage(serialized, window)) {
      jobs[head->job].Add(window, [](const auto&...) { return true; });
    }
  }));
  std::vector<std::string> all;
  all.reserve(jobs.size());
  for (auto& [job, merged] : jobs) {
    proto::Profile profile;
    profile.set_job(job);
    merged.Store(profile);
    all.push_back(profile.SerializeAsString());
  }
  return all;
}

std::vector<ColumnDrift> ViewProfile(absl::string_view serialized) {
  proto::Profile window;
  MergedWindows merged;
  if (ParseMessage(serialized, window)) merged.Add(window, [](const auto&...) { return true; });
  std::vector<ColumnDrift> views;
  for (auto& [key, tensor] : merged.tensors) {
    for (auto& [name, column] : tensor.columns) {
      views.push_back({.job = window.job(),
                       .tensor = key.second,
                       .column = name,
                       .role = key.first,
                       .recent = tensor.View(&column, name)});
    }
  }
  return views;
}

}  // namespace graphtap
