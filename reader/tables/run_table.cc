// The table with a row for each run.
#include <charconv>
#include <map>

#include "base/name_table.h"
#include "base/overloaded.h"
#include "base/status.h"
#include "graphtap/reader/contents.h"
#include "graphtap/reader/matcher.h"
#include "graphtap/reader/wide_rows.h"
#include "reader/tables/table_source.h"

namespace graphtap {
namespace {

using HParamSetting = decltype(HParam::value);

struct RunResults {
  void Add(const Value& value) {
    for (HParam& param : DecodeHParams(value)) hparams[param.name] = std::move(param.value);
    if (value.kind != Kind::kScalar) return;
    finals[value.tag] = value.scalar;
    start_time = std::fmin(start_time, value.wall_time);
    end_time = std::fmax(end_time, value.wall_time);
    last_step = value.step;
  }

  std::map<std::string, HParamSetting> hparams;
  NameTable<double> finals;
  double start_time = NAN;  // These three are of the scalars.
  double end_time = NAN;
  int64_t last_step = 0;
};

ColumnType::Layout LayoutOf(const HParamSetting& setting) {
  return std::array{ColumnType::kFloat64, ColumnType::kBool, ColumnType::kText}[setting.index()];
}

std::string SettingText(const HParamSetting& setting) {
  const auto shortest = [](double number) {
    std::array<char, 32> digits{};
    return std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  };
  return std::visit(
      Overloaded{shortest, [](bool flag) { return std::string(flag ? "true" : "false"); },
                 [](const std::string& text) { return text; }},
      setting);
}

// The columns that the runs' hparams and tags make, in name order.
class RunColumns {
 public:
  absl::Status Learn(const RunResults& run) {
    for (const auto& [name, setting] : run.hparams) {
      // An hparam whose type differs between runs is text in all.
      const auto [entry, is_new] = hparams_.try_emplace(name, Place{LayoutOf(setting)});
      if (entry->second.layout != LayoutOf(setting)) entry->second.layout = ColumnType::kText;
    }
    for (const auto& [tag, value] : run.finals.entries()) tags_.try_emplace(tag);
    if (hparams_.size() + tags_.size() <= kMaxWideColumns) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat("a table of runs can have ", kMaxWideColumns,
                                                     " hparams and tags; choose some tags"));
  }

  ColumnType MakeType() {
    using enum ColumnType::Layout;
    ColumnType type;
    absl::flat_hash_set<std::string> taken;
    for (ColumnType& key : std::vector<ColumnType>{{"run", kText},
                                                   {"start_time", kFloat64},
                                                   {"end_time", kFloat64},
                                                   {"last_step", kInt64}})
      AddNamedColumn(std::move(key), "", taken, type);
    for (const auto& [places, prefix] : {std::pair(&hparams_, "hparam/"), {&tags_, "scalar/"}}) {
      for (auto& [name, place] : *places) {
        place.field = type.children.size();
        AddNamedColumn({name, place.layout}, prefix, taken, type);
      }
    }
    return type;
  }

  void AddRow(const std::string& name, const RunResults& run, ColumnBuilder& table) const {
    table.field(0).AddText(name);
    if (!run.finals.entries().empty()) {
      table.field(1).Add(run.start_time);
      table.field(2).Add(run.end_time);
      table.field(3).Add(run.last_step);
    }
    for (const auto& [key, setting] : run.hparams) {
      const auto [layout, field] = hparams_.at(key);
      if (layout == ColumnType::kText) table.field(field).AddText(SettingText(setting));
      if (layout == ColumnType::kFloat64) table.field(field).Add(std::get<double>(setting));
      if (layout == ColumnType::kBool) table.field(field).Add<uint8_t>(std::get<bool>(setting));
    }
    for (const auto& [tag, value] : run.finals.entries())
      table.field(tags_.at(tag).field).Add(value);
    table.EndStruct();
  }

 private:
  struct Place {
    ColumnType::Layout layout = ColumnType::kFloat64;
    size_t field = 0;
  };

  std::map<std::string, Place> hparams_;
  std::map<std::string, Place> tags_;
};

}  // namespace

absl::StatusOr<LogTable> LogTable::OfRuns(LogListing listing, TableOptions options) {
  // The filter chooses the scalars. The hparams come whatever their tag, step and time.
  ASSIGN_OR_RETURN(const Matcher scalars, Matcher::Create(options.read.filter));
  options.read.filter = {.kinds = {Kind::kScalar, Kind::kOther}};
  std::vector<RunResults> results(listing.runs.size());
  RETURN_IF_ERROR(SurveyRuns(listing, options, [&](size_t run, PartSink& sink) {
    Matcher matcher = scalars;
    return ReadRunForTable(listing.runs[run], options, sink,
                           [&](const Batch& batch, std::span<const Value> values) {
                             for (const Value& value : values) {
                               if (value.kind == Kind::kOther || matcher.Wants(value, batch.run))
                                 results[run].Add(value);
                             }
                             return absl::OkStatus();
                           });
  }));
  RunColumns columns;
  for (const RunResults& run : results) RETURN_IF_ERROR(columns.Learn(run));
  ColumnType type = columns.MakeType();
  ColumnBuilder table(type);
  for (size_t i = 0; i < results.size(); ++i)
    columns.AddRow(listing.runs[i].name, results[i], table);
  ASSIGN_OR_RETURN(std::shared_ptr<const ColumnData> rows, table.Finish());
  return LogTable(SourceOfRows(std::move(type), {std::move(rows)}));
}

}  // namespace graphtap
