// The bodies of predict, classify and regress requests, and of their replies.
#pragma once

#include <span>

#include "daemon/messages/call.h"
#include "daemon/messages/json_document.h"
#include "daemon/messages/rest/route.h"

namespace graphtap {

// The layout of a request, which is also the layout of its reply.
enum class Form : uint8_t { kRows, kColumns, kClassify, kRegress };

class RequestBody {
 public:
  // `method` is predict, classify or regress.
  static absl::StatusOr<RequestBody> Parse(Method method, std::string text);

  Form form() const { return form_; }
  absl::string_view signature() const;  // Empty for the default.

  // Returns those ports of `optional` that the request gives a value for.
  absl::StatusOr<Ports> FindGiven(const Ports& optional, const Ports& required) const;

  // Returns a tensor for each port.
  absl::StatusOr<std::vector<Tensor>> ReadInputs(const Ports& ports) const;

 private:
  RequestBody(JsonDocument document, Form form) : document_(std::move(document)), form_(form) {}

  JsonDocument document_;
  Form form_;
};

// Returns a reply's body.
absl::StatusOr<std::string> EncodeReply(Form form, const Answer& answer);

}  // namespace graphtap
