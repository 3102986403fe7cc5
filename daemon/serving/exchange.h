#pragma once

#include <vector>

#include "daemon/messages/call.h"

namespace graphtap {

struct JobConfig;

// One method of one protocol, and where its callers expect other behaviour than those of REST do.
struct Api {
  absl::string_view protocol;  // As in the request's record, such as "grpc".
  absl::string_view method;    // Such as "predict".
  absl::StatusCode queue_full = absl::StatusCode::kResourceExhausted;
  absl::StatusCode unknown_signature = absl::StatusCode::kInvalidArgument;

  // If this is set, a model with no default signature is called by its first.
  bool knows_no_signatures = false;
};

// One request and its reply, in the form that some protocol gives them. Serving knows a protocol
// only through this. The calls come from one thread at a time, though not always the same one.
//
// A request that succeeds gets Parse(), FindOptionalInputs(), DecodeInputs(), EncodeOutputs() and
// Finish(), in that order. One that fails skips to Finish().
class Exchange {
 public:
  virtual ~Exchange() = default;

  // The names in the result must last as long as the process.
  virtual const Api& api() const = 0;

  // Parses the message. Unless the job keeps payloads, message() may be empty afterwards. The job
  // outlives every later call.
  virtual absl::StatusOr<Call> Parse(const JobConfig& job) = 0;

  // Returns those of the `optional` inputs that the message has a value for.
  virtual absl::StatusOr<Ports> FindOptionalInputs(const Ports& optional,
                                                   const Ports& required) const = 0;

  // Returns a tensor for each port.
  virtual absl::StatusOr<std::vector<Tensor>> DecodeInputs(const Ports& ports) const = 0;

  // Makes the reply, and keeps it for Finish(). The answer may have more outputs than were asked
  // for.
  virtual absl::Status EncodeOutputs(const Answer& answer) = 0;

  // Sends the reply if `status` is OK, and otherwise the error, with the request's id. It is called
  // exactly once, and must not wait for the client.
  virtual void Finish(const absl::Status& status, const std::string& id) = 0;

  // The message's bytes, which a job may record when they cannot be decoded.
  virtual absl::string_view message() const = 0;

  // Frees the message, and what was parsed from it.
  virtual void ReleaseMessage() = 0;

  // Records and metrics show an outcome as an HTTP status, whatever the protocol. This returns the
  // one that was sent for `status`, or its equivalent. Serving decides nothing by it.
  virtual int HttpStatus(const absl::Status& status) const = 0;
};

}  // namespace graphtap
