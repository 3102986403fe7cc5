// The second record of a summary: the counts and the outlines of the whole file.
#pragma once

#include <memory>
#include <string>

#include "graphtap/proto/segment_summary.pb.h"
#include "reader/index/index_data.h"

namespace graphtap {

// The tags' names and the blocks are left to the head. Returns "" if the rest is too large.
std::string EncodeTotals(const RecordCounts& counts, const FileDetail& detail);

// Returns null if the bytes are not totals that go with `head`.
std::shared_ptr<const FileTotals> DecodeTotals(absl::string_view bytes,
                                               const proto::SummaryHead& head);

}  // namespace graphtap
