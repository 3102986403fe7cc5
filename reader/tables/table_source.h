// What a LogTable is made of, and how it is read on several threads.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "graphtap/reader/table.h"
#include "reader/tables/column.h"

namespace graphtap {

// Where one part of a table goes. An error from either call means that the reading is to stop.
class PartSink {
 public:
  virtual ~PartSink() = default;

  // Call this for each batch that is read, even with no notices.
  virtual absl::Status Report(std::span<const Notice> notices) = 0;
  virtual absl::Status Emit(std::shared_ptr<const ColumnData> rows) = 0;
};

struct TableSource {
  ColumnType type;
  TableOptions options;
  std::vector<Notice> notices;  // These come before the first part.

  // The rows are those of each part in turn. Several parts may be read at once.
  size_t parts = 0;
  std::function<absl::Status(size_t part, PartSink&)> read_part;
};

// Returns a source whose rows are in memory already.
std::shared_ptr<const TableSource> SourceOfRows(
    ColumnType type, std::vector<std::shared_ptr<const ColumnData>> groups);

// Takes those values of a batch that belong in the table.
using TableVisitor = absl::FunctionRef<absl::Status(const Batch&, std::span<const Value>)>;

// Reads a run as the options say, and reports its notices to `sink`.
absl::Status ReadRunForTable(const LogRun& run, const TableOptions& options, PartSink& sink,
                             TableVisitor visit);

// Calls `read` for each of the runs, on the options' threads, and waits for them all. This is for a
// table whose columns depend on what the log holds.
absl::Status SurveyRuns(const LogListing& listing, const TableOptions& options,
                        std::function<absl::Status(size_t run, PartSink&)> read);

// Adds a column under a name that a log gave. If that name is taken, `prefix` goes before it.
void AddNamedColumn(ColumnType column, absl::string_view prefix,
                    absl::flat_hash_set<std::string>& taken, ColumnType& table);

// Reads the parts on threads of its own, and gives their rows in order. Not thread-safe.
class PartReader {
 public:
  static std::unique_ptr<PartReader> Create(std::shared_ptr<const TableSource> source);
  virtual ~PartReader() = default;

  // Returns null at the end.
  virtual absl::StatusOr<std::shared_ptr<const ColumnData>> Next() = 0;
};

}  // namespace graphtap
