#include "reader/tables/table_source.h"

#include "base/status.h"
#include "base/text.h"
#include "graphtap/reader/last_attempts.h"

namespace graphtap {

std::shared_ptr<const TableSource> SourceOfRows(
    ColumnType type, std::vector<std::shared_ptr<const ColumnData>> groups) {
  const size_t count = groups.size();
  const auto emit = [groups = std::move(groups)](size_t part, PartSink& sink) {
    return sink.Emit(groups[part]);
  };
  return std::make_shared<TableSource>(
      TableSource{.type = std::move(type), .parts = count, .read_part = emit});
}

absl::Status ReadRunForTable(const LogRun& run, const TableOptions& options, PartSink& sink,
                             TableVisitor visit) {
  const auto read = options.only_listed_files ? ReadListedFiles : ReadRun;
  LastAttempts attempts;
  if (options.latest) {
    RETURN_IF_ERROR(read(run, options.read, [&](const Batch& batch) {
      for (const Value& value : batch.values) attempts.Learn(value);
      return sink.Report({});
    }));
  }
  std::vector<Value> kept;
  return read(run, options.read, [&](const Batch& batch) {
    RETURN_IF_ERROR(sink.Report(batch.notices));
    if (!options.latest) return visit(batch, batch.values);
    kept.clear();
    for (const Value& value : batch.values) {
      if (attempts.IsLast(value)) kept.push_back(value);
    }
    return visit(batch, kept);
  });
}

absl::Status SurveyRuns(const LogListing& listing, const TableOptions& options,
                        std::function<absl::Status(size_t, PartSink&)> read) {
  auto source = std::make_shared<TableSource>(
      TableSource{{}, options, listing.notices, listing.runs.size(), std::move(read)});
  return PartReader::Create(std::move(source))->Next().status();
}

void AddNamedColumn(ColumnType column, absl::string_view prefix,
                    absl::flat_hash_set<std::string>& taken, ColumnType& table) {
  // The C interface ends a name at its first NUL.
  std::ranges::replace(column.name, '\0', '\xff');
  column.name = ToValidUtf8(column.name);
  while (!taken.insert(column.name).second) column.name = absl::StrCat(prefix, column.name);
  table.children.push_back(std::move(column));
}

}  // namespace graphtap
