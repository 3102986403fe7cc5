#pragma once

#include "reader/index/index_data.h"

namespace graphtap {

std::unique_ptr<PreparedQuery<Chart>> PrepareChartQuery(const IndexData& index, ChartQuery query);

}  // namespace graphtap
