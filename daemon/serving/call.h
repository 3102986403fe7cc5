#pragma once

#include <memory>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>

#include "daemon/protocols/rest/bodies.h"
#include "daemon/versions/version.h"
#include "daemon/work/in_flight.h"
#include "http/server.h"

namespace graphtap {

// One predict, classify or regress request, on its way from the socket to its step and back.
struct Call {
  // The caller gets `error`, and the log `for_log`, which may leave out the caller's values.
  void Fail(const absl::Status& error, const absl::Status& for_log) {
    status = for_log;
    reply = ErrorReply(error);
  }
  void Fail(const absl::Status& error) { Fail(error, error); }

  // Says which inputs do not have the shapes that the model declares. Empty if they all do.
  std::string DescribeUndeclaredShapes() const {
    std::string text;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Port& port = endpoint->inputs[i];
      if (port.shape.Admits(inputs[i].shape())) continue;
      absl::StrAppend(&text, text.empty() ? "" : "; ", "input '", port.key, "' has the shape ",
                      ShapeText(inputs[i].shape()), ", and the model takes ",
                      port.shape.ToString());
    }
    return text;
  }

  // As it arrived.
  Method method = Method::kPredict;
  std::string id;
  std::string body;
  bool is_gzipped = false;
  std::shared_ptr<Responder> responder;
  std::shared_ptr<const JobConfig> job;
  std::shared_ptr<const Version> version;  // Null if there was none for it.
  absl::Duration arrived_at;               // On Clock::Elapsed().
  InFlight::Mark mark;

  // Once it is decoded.
  Form form = Form::kRows;
  const Endpoint* endpoint = nullptr;
  std::vector<Tensor> inputs;

  // Once it has run, or was refused.
  std::vector<Tensor> outputs;
  absl::Status status;
  HttpReply reply;
  absl::Duration queue_time;
  absl::Duration run_time;
  size_t batch_size = 1;
};

using Calls = std::vector<std::unique_ptr<Call>>;

}  // namespace graphtap
