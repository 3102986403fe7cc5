#pragma once

#include "reader/index/index_data.h"

namespace graphtap {

std::unique_ptr<PreparedQuery<Traffic>> PrepareTrafficQuery(const IndexData& index,
                                                            TrafficQuery query);

}  // namespace graphtap
