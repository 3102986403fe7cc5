// The table with a row for each run and step.
#include "base/status.h"
#include "base/text.h"
#include "graphtap/base/mutex.h"
#include "graphtap/reader/wide_rows.h"
#include "reader/tables/table_source.h"
#include "reader/tables/value_columns.h"

namespace graphtap {
namespace {

constexpr size_t kStepTableKeys = 3;  // The columns before those of the tags.

// Damage was reported when the tags were found. A file that has become unreadable since is news.
class SecondPassSink final : public PartSink {
 public:
  explicit SecondPassSink(PartSink* sink) : sink_(*sink) {}

  absl::Status Report(std::span<const Notice> notices) override {
    const auto found = std::ranges::find(notices, Notice::Type::kUnreadable, &Notice::type);
    return sink_.Report({found, found == notices.end() ? found : found + 1});
  }
  absl::Status Emit(std::shared_ptr<const ColumnData> rows) override {
    return sink_.Emit(std::move(rows));
  }

 private:
  PartSink& sink_;
};

absl::StatusOr<WideColumns> FindWideColumns(const LogListing& listing, TableOptions options) {
  options.latest = false;
  Mutex mutex;
  WideColumns columns;
  RETURN_IF_ERROR(SurveyRuns(listing, options, [&](size_t run, PartSink& sink) {
    return ReadRunForTable(listing.runs[run], options, sink,
                           [&](const Batch&, std::span<const Value> values) {
                             const MutexLock lock(mutex);
                             for (const Value& value : values)
                               RETURN_IF_ERROR(columns.Learn(value));
                             return absl::OkStatus();
                           });
  }));
  return columns;
}

absl::Status ReadStepRows(const LogRun& run, const TableOptions& options,
                          const WideColumns& columns, const ColumnType& type, PartSink& sink) {
  WideRows rows(&columns);
  SecondPassSink quiet(&sink);
  RETURN_IF_ERROR(
      ReadRunForTable(run, options, quiet, [&](const Batch&, std::span<const Value> values) {
        for (const Value& value : values) rows.Add(value);
        return absl::OkStatus();
      }));
  ColumnBuilder table(type);
  const auto flush = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(std::shared_ptr<const ColumnData> group, table.Finish());
    return sink.Emit(std::move(group));
  };
  const std::string name = ToValidUtf8(run.name);
  const size_t group_rows = kRowGroupBytes / (sizeof(double) * type.children.size() + name.size());
  RETURN_IF_ERROR(rows.Drain([&](const WideRow& row) {
    table.field(0).AddBytes(name);
    table.field(1).Add(row.step);
    table.field(2).Add(row.wall_time);
    for (const WideCell& cell : row.cells)
      table.field(kStepTableKeys + cell.column).Add(cell.scalar);
    table.EndStruct();
    return table.rows() < group_rows ? absl::OkStatus() : flush();
  }));
  return table.rows() == 0 ? absl::OkStatus() : flush();
}

}  // namespace

absl::StatusOr<LogTable> LogTable::OfSteps(LogListing listing, TableOptions options) {
  options.read.filter.kinds = {Kind::kScalar};
  ASSIGN_OR_RETURN(WideColumns columns, FindWideColumns(listing, options));
  ColumnType type;
  absl::flat_hash_set<std::string> taken;
  const auto add = [&](std::string name, ColumnType::Layout layout) {
    AddNamedColumn({std::move(name), layout}, "scalar/", taken, type);
  };
  add("run", ColumnType::kText);
  add("step", ColumnType::kInt64);
  add("wall_time", ColumnType::kFloat64);
  for (std::string& tag : columns.Sort()) add(std::move(tag), ColumnType::kFloat64);

  auto source = std::make_shared<TableSource>(TableSource{type, options, {}, listing.runs.size()});
  source->read_part = [runs = std::move(listing.runs), options = std::move(options),
                       columns = std::move(columns), type](size_t part, PartSink& sink) {
    return ReadStepRows(runs[part], options, columns, type, sink);
  };
  return LogTable(std::move(source));
}

}  // namespace graphtap
