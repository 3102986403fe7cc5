#pragma once

#include <span>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "recorder/port.h"

namespace graphtap {

// One request and its reply, in the form that some protocol gives them. Serving knows a protocol
// only through this. The calls come from one thread at a time, though not always the same one.
//
// A request that succeeds gets Parse(), FindOptionalInputs(), DecodeInputs(), EncodeOutputs() and
// Finish(), in that order. One that fails skips to Finish().
class Exchange {
 public:
  virtual ~Exchange() = default;

  // The method's name for the request's record, such as "predict".
  virtual absl::string_view method() const = 0;

  // Parses the message, and returns the name of the signature that it asks for, which is empty for
  // the default one. Unless it `keeps_message`, message() may be empty afterwards.
  virtual absl::StatusOr<absl::string_view> Parse(bool keeps_message) = 0;

  // Returns those of the `optional` inputs that the message has a value for.
  virtual absl::StatusOr<Ports> FindOptionalInputs(const Ports& optional,
                                                   const Ports& required) const = 0;

  // Returns a tensor for each port.
  virtual absl::StatusOr<std::vector<Tensor>> DecodeInputs(const Ports& ports) const = 0;

  // Makes the reply, and keeps it for Finish(). There is an output for each port, and `inputs` are
  // what DecodeInputs() returned.
  virtual absl::Status EncodeOutputs(std::span<const Tensor> inputs, const Ports& ports,
                                     std::span<const Tensor> outputs) = 0;

  // Sends the reply if `status` is OK, and otherwise the error. It is called exactly once, and must
  // not wait for the client.
  virtual void Finish(const absl::Status& status) = 0;

  // The message's bytes, which a job may record when they cannot be decoded.
  virtual absl::string_view message() const = 0;

  // Frees the message, and what was parsed from it.
  virtual void ReleaseMessage() = 0;

  // Returns an error from parsing or decoding, without any of the caller's values that it quotes.
  virtual absl::Status WithoutValues(const absl::Status& error) const = 0;

  // Records and metrics show an outcome as an HTTP status, whatever the protocol. This returns the
  // one that was sent for `status`, or its equivalent. Serving decides nothing by it.
  virtual int HttpStatus(const absl::Status& status) const = 0;
};

}  // namespace graphtap
