#pragma once

#include "reader/index/index_data.h"

namespace graphtap {

std::unique_ptr<PreparedQuery<EventPage>> PrepareEventQuery(const IndexData& index,
                                                            EventQuery query);

}  // namespace graphtap
