// A log as columns, in Arrow's layout. docs/python.md lists the columns.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "graphtap/reader/arrow.h"
#include "graphtap/reader/queries.h"

namespace graphtap {

struct TableOptions {
  ReadOptions read;

  // For LogTable::OfValues(). None means those of the kinds in the filter.
  std::vector<std::string> columns;

  // Where a resumed job repeated a step, keeps only its last attempt.
  bool latest = false;

  // Reads only the files that the runs list, so that several readers can share out a run.
  bool only_listed_files = false;

  // How many runs are read at once.
  size_t threads = 1;

  // This is called on the thread that waits for the table: with the notices that come before the
  // next rows, and with none about every 0.1 s. An error from it ends the reading.
  std::function<absl::Status(std::span<const Notice>)> on_progress;
};

struct TableSource;

// Rows that can be exported any number of times. Thread-safe, and cheap to copy.
class LogTable {
 public:
  // A row for each value, in the order of the files. Each export reads the files again.
  static absl::StatusOr<LogTable> OfValues(LogListing listing, TableOptions options);

  // A row for each run and step, and a column for each tag of scalars. This reads the log once to
  // find the tags. An export holds each run's points in memory while it reads that run.
  static absl::StatusOr<LogTable> OfSteps(LogListing listing, TableOptions options);

  // A row for each run, with its hparams and the last value of each scalar. This reads the log.
  static absl::StatusOr<LogTable> OfRuns(LogListing listing, TableOptions options);

  void ExportSchema(ArrowSchema& out) const;

  // The stream reads ahead by a bounded amount, from its first batch on. If a file could not be
  // read, it ends with an error after the rows of the other files.
  void ExportStream(ArrowArrayStream& out) const;

 private:
  friend class TableBuilder;
  explicit LogTable(std::shared_ptr<const TableSource> source) : source_(std::move(source)) {}

  std::shared_ptr<const TableSource> source_;
};

// Makes tables of the batches of a LogReader, such as a follower's. Not thread-safe.
class TableBuilder {
 public:
  // The two arguments choose the columns, as in TableOptions.
  static absl::StatusOr<TableBuilder> Create(std::span<const Kind> kinds,
                                             std::span<const std::string> columns);
  TableBuilder(TableBuilder&&) noexcept;
  ~TableBuilder();

  absl::Status Add(const Batch& batch);

  // These two count what was added since the last Finish().
  size_t rows() const;
  size_t bytes() const;

  // Returns those rows. Its exports share one copy of them.
  absl::StatusOr<LogTable> Finish();

 private:
  struct State;
  explicit TableBuilder(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace graphtap
