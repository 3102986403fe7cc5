#pragma once

#include "daemon/serving/call.h"
#include "recorder/step_recorder.h"

namespace graphtap {

// Adds the call's `request` record to an open step, with as much as its job wants kept.
void RecordCall(const Call& call, StepRecorder& step);

}  // namespace graphtap
