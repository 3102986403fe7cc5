#pragma once

#include "reader/drift/merged_windows.h"

namespace graphtap {

// One column on one side of a comparison. `column` is null for a feature that no example had.
struct ColumnSide {
  const MergedTensor& tensor;
  MergedColumn* column;
};

// `columns` is how many are being compared, each of which is a chance for a false alarm.
ColumnDistance MeasureDistance(const ColumnName& name, ColumnSide baseline, ColumnSide recent,
                               size_t columns, double min_distance);

}  // namespace graphtap
