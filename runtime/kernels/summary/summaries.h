// Turns tensors into the Summary messages that TensorFlow makes of them.
#pragma once

#include "graphtap/proto/event.pb.h"
#include "graphtap/runtime/tensor.h"

namespace graphtap {

using SummaryOr = absl::StatusOr<proto::Summary>;

// Makes one value for each tag.
SummaryOr SummarizeScalars(const Tensor& tags, const Tensor& values);

SummaryOr SummarizeHistogram(const Tensor& tag, const Tensor& values);

// `metadata` is a serialized SummaryMetadata.
SummaryOr SummarizeTensor(const Tensor& tag, const Tensor& tensor, const Tensor& metadata);

// Encodes the first `limit` images of [batch, height, width, channels]. Floats are scaled to fit a
// byte, and a pixel that is not finite becomes `bad_color`.
SummaryOr SummarizeImages(const Tensor& tag, const Tensor& images, const Tensor& bad_color,
                          int64_t limit);

// Encodes the first `limit` sounds of [batch, frames] or [batch, frames, channels].
SummaryOr SummarizeSounds(const Tensor& tag, const Tensor& sounds, const Tensor& sample_rate,
                          int64_t limit);

// Adds the values of serialized summaries.
absl::Status AppendSummaries(const Tensor& serialized, proto::Summary& summary);

}  // namespace graphtap
