// Makes the records of served requests, as the daemon does.
#pragma once

#include <string>

#include "graphtap/proto/event.pb.h"
#include "graphtap/writer/run_writer.h"
#include "tests/support/matchers.h"

namespace graphtap {

// Records a step with one request, whose one input holds `secret`.
inline void WriteRequestWithPayload(RunWriter& run, absl::string_view id,
                                    const std::string& secret) {
  proto::Request request;
  request.set_http_status(200);
  request.set_salt(0x1234'5678'9abc'def1);
  proto::Request::NamedTensor& input = *request.add_inputs();
  input.set_name("x");
  input.mutable_tensor()->set_dtype(proto::DT_STRING);
  input.mutable_tensor()->add_string_val(secret);
  StepWriter step(&run);
  step.Begin({&id, 1});
  step.Request(id, "", request.SerializeAsString());
  Must(step.Finish());
}

}  // namespace graphtap
