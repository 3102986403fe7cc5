// The routes of the API that give what is charted. docs/dashboard.md describes them.
#pragma once

#include "dashboard/live_log.h"
#include "dashboard/parameters.h"
#include "http/message.h"

namespace graphtap {

absl::StatusOr<HttpReply> AnswerSeries(LiveLog& log, Parameters& parameters);
absl::StatusOr<HttpReply> AnswerScalarsCsv(LiveLog& log, Parameters& parameters);
absl::StatusOr<HttpReply> AnswerTraffic(LiveLog& log, Parameters& parameters);
absl::StatusOr<HttpReply> AnswerDrift(LiveLog& log, Parameters& parameters);

}  // namespace graphtap
