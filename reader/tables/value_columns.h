#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "graphtap/reader/batch.h"
#include "reader/tables/detail_columns.h"

namespace graphtap {

// Takes a finished group of a table's rows.
using RowsSink = absl::FunctionRef<absl::Status(std::shared_ptr<const ColumnData>)>;

// A group of rows ends once it has this many bytes.
inline constexpr size_t kRowGroupBytes = size_t{32} << 20;

// Turns values into the rows of a table, one for each. Not thread-safe.
class ValueColumns {
 public:
  // With no `names`, the columns are those of the `kinds`. No kinds means all.
  static absl::StatusOr<ValueColumns> Create(std::span<const Kind> kinds,
                                             std::span<const std::string> names);

  const ColumnType& type() const { return type_; }
  const ColumnBuilder& pending() const { return table_; }

  // Adds `values`, which are of `batch`, and gives `sink` each group of rows that they fill.
  absl::Status Add(const Batch& batch, std::span<const Value> values, RowsSink sink);

  // Gives `sink` the rows that are left, if there are any.
  absl::Status Flush(RowsSink sink);

 private:
  // The columns that are filled for many values at once, since a log can have billions of scalars.
  enum class Common : uint8_t {
    kRun,
    kTag,
    kStep,
    kWallTime,
    kValue,
    kRemainder,
    kKind,
    kFile,
    kOffset
  };

  explicit ValueColumns(ColumnType type) : type_(std::move(type)), table_(type_) {}

  void FillCommon(Common which, const Batch& batch, std::span<const Value> values, size_t field);
  void FillDetails(std::span<const Value> values);

  ColumnType type_;
  ColumnBuilder table_;

  // These pair a column with its place in the table. The second has a list for each kind.
  std::vector<std::pair<Common, size_t>> common_;
  std::vector<std::vector<std::pair<const DetailColumn*, size_t>>> details_;
};

}  // namespace graphtap
