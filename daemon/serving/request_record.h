#pragma once

#include "daemon/serving/request.h"
#include "recorder/step_recorder.h"

namespace graphtap {

// Adds the request's `request` record to an open step, with as much as its job wants kept.
void RecordRequest(const Request& request, StepRecorder& step);

// Records a request that failed before it could run, in a step of its own.
Receipt RecordRejection(Request& request, StepRecorder& recorder);

// Frees the tensors and the message of a request that has been recorded, and now waits only for its
// reply to be sent.
void ReleasePayload(Request& request);

}  // namespace graphtap
