#pragma once

#include <map>

#include <absl/functional/function_ref.h>

#include "graphtap/proto/profile.pb.h"
#include "graphtap/reader/drift.h"
#include "proto/sketches/column_sketch.h"

namespace graphtap {

// One column over several windows.
class MergedColumn {
 public:
  // `follows` says that the window comes right after the last one, on the same host.
  void Add(const proto::ColumnSketch& window, uint64_t rows, bool follows);

  // Rows that come close together are often alike, and so say less than as many independent rows.
  // This measures that from how far the mean moves between one window and the next.
  double RowsPerIndependentRow() const;

  // Returns the rows that were seen, or the samples if those are fewer.
  double seen_rows() const { return seen_rows_; }

  ColumnSketch sketch;

 private:
  double seen_rows_ = 0;
  double last_mean_ = NAN;
  double last_variance_ = 0;  // That of the mean, if the rows were independent.
  std::vector<float> squared_moves_;
  double stored_ratio_ = 1;
};

struct MergedTensor {
  // Null stands for a feature that no example had.
  double MissingShare(const MergedColumn* column, const ColumnName& name) const;
  ColumnView View(MergedColumn* column, const ColumnName& name) const;

  int order = 0;
  std::string source;
  uint64_t rows = 0;
  double examples = 0;
  std::map<ColumnName, MergedColumn> columns;
};

using ColumnChoice = absl::FunctionRef<bool(const std::string& tensor, const ColumnName&)>;

struct MergedWindows {
  void Add(const proto::Profile& window, ColumnChoice is_wanted);
  void Store(proto::Profile& profile);

  uint64_t windows = 0;
  uint64_t steps = 0;
  TimeRange span{HUGE_VAL, -HUGE_VAL};
  TimeRange last{HUGE_VAL, HUGE_VAL};
  std::map<std::pair<ColumnDrift::Role, std::string>, MergedTensor> tensors;
};

}  // namespace graphtap
