#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "http/message.h"

namespace graphtap {

// Who may use the model routes, or the dashboard. docs/serving.md gives the reasons.
struct AccessRules {
  bool operator==(const AccessRules&) const = default;

  std::string token;  // Empty if none is needed.
  std::vector<std::string> hosts;
  std::vector<std::string> origins;  // "*" stands for all.

  bool ListsOrigin(absl::string_view origin) const;

  // Whether no token is needed, or `authorization` is "Bearer TOKEN".
  bool AcceptsBearer(absl::string_view authorization) const;

  // Returns the refusal, if there is one. Adds the lines that any reply must have to `headers`.
  // With `accepts_basic`, the token may also come as the password of Basic authentication, and a
  // refusal makes a browser ask for it.
  std::optional<HttpReply> Check(const HttpRequest& request, bool came_over_loopback,
                                 std::string& headers, bool accepts_basic = false) const;
};

// Reads a token from a file. No error message quotes the file's contents.
absl::StatusOr<std::string> ReadToken(const std::string& path);

}  // namespace graphtap
