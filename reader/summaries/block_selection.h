#pragma once

#include <vector>

#include "graphtap/proto/segment_summary.pb.h"
#include "graphtap/reader/matcher.h"
#include "reader/summaries/key_filter.h"

namespace graphtap {

// Returns, for each block of a summary, false if no value in it can pass the matcher's filter.
std::vector<bool> SelectBlocks(const proto::SummaryHead& head, const KeyFilter& keys,
                               Matcher& matcher, absl::string_view run);

}  // namespace graphtap
