#pragma once

#include "graphtap/reader/batch.h"
#include "reader/events/summary_decoder.h"

namespace graphtap {

// Turns `batch.records` into the batch's values, and its damage into a notice. A record may be a
// tf.Example unless the file's name says that it holds events.
void DecodeRecords(SummaryDecoder& summaries, Batch& batch);

}  // namespace graphtap
