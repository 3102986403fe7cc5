// The routes under /api/ that answer at once. docs/dashboard.md describes each.
#pragma once

#include "dashboard/live_log.h"
#include "dashboard/parameters.h"
#include "http/message.h"

namespace graphtap {
namespace proto {
class DaemonStatus;
}
class Json;

inline constexpr int64_t kMaxEventsInAPage = 10'000;

absl::StatusOr<HttpReply> AnswerRuns(LiveLog& log, Parameters& parameters);
absl::StatusOr<HttpReply> AnswerTags(LiveLog& log, Parameters& parameters);
absl::StatusOr<HttpReply> AnswerEvents(LiveLog& log, Parameters& parameters);
absl::StatusOr<HttpReply> AnswerSamples(LiveLog& log, Parameters& parameters);
absl::StatusOr<HttpReply> AnswerMedia(LiveLog& log, Parameters& parameters);

// `daemon` is null outside a daemon.
HttpReply AnswerStatus(LiveLog& log, const proto::DaemonStatus* daemon);

// These write the objects that the routes and the event stream share.
void WriteEvent(const Batch& batch, const Value& value, TensorForm form, Json& json);
void WriteTag(const TagSummary& tag, Json& json);

}  // namespace graphtap
