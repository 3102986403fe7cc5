#include "http/access.h"

#include <arpa/inet.h>

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/base/file_system.h"

namespace graphtap {
namespace {

bool IsListed(const std::vector<std::string>& list, absl::string_view name) {
  return std::ranges::any_of(
      list, [&](const std::string& entry) { return absl::EqualsIgnoreCase(entry, name); });
}

// An address, or "localhost", is a name that no web page can point at us through its own DNS.
bool IsKnownHost(absl::string_view host, const std::vector<std::string>& allowed) {
  const bool is_v6 = absl::StartsWith(host, "[");
  const std::string name(is_v6 ? host.substr(1, host.find(']') - 1)
                               : host.substr(0, host.find(':')));
  in6_addr address;
  return inet_pton(is_v6 ? AF_INET6 : AF_INET, name.c_str(), &address) == 1 ||
         absl::EqualsIgnoreCase(name, "localhost") || IsListed(allowed, name);
}

// An https origin means that a proxy is in front. Where a token is needed any host will do, because
// a page that points its own name at this server still lacks the token.
bool IsOwnOrigin(const HttpRequest& request, const AccessRules& rules) {
  return (request.origin == "http://" + request.host ||
          request.origin == "https://" + request.host) &&
         (!rules.token.empty() || IsKnownHost(request.host, rules.hosts));
}

// Compares in constant time, so that the time does not reveal how much of a guess was right.
bool IsToken(absl::string_view offered, absl::string_view token) {
  size_t difference = offered.size() ^ token.size();
  for (size_t i = 0; i < offered.size(); ++i)
    difference |= static_cast<unsigned char>(offered[i] ^ token[i % token.size()]);
  return difference == 0;
}

bool HasBearerToken(absl::string_view authorization, absl::string_view token) {
  constexpr absl::string_view kScheme = "Bearer ";
  return absl::StartsWithIgnoreCase(authorization, kScheme) &&
         IsToken(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())), token);
}

bool HasBasicPassword(absl::string_view authorization, absl::string_view token) {
  constexpr absl::string_view kScheme = "Basic ";
  std::string pair;
  return absl::StartsWithIgnoreCase(authorization, kScheme) &&
         absl::Base64Unescape(authorization.substr(kScheme.size()), &pair) &&
         IsToken(pair.substr(pair.find(':') + 1), token);
}

}  // namespace

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  constexpr uint64_t kMaxTokenBytes = 4 * kKiB;
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxTokenBytes));
  const absl::string_view token = absl::StripAsciiWhitespace(text);
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph))
    return InvalidArgument(path, " must hold one word of printable ASCII");
  return std::string(token);
}

bool AccessRules::ListsOrigin(absl::string_view origin) const {
  return !origin.empty() && (IsListed(origins, origin) || IsListed(origins, "*"));
}

bool AccessRules::AcceptsBearer(absl::string_view authorization) const {
  return token.empty() || HasBearerToken(authorization, token);
}

std::optional<HttpReply> AccessRules::Check(const HttpRequest& request, bool came_over_loopback,
                                            std::string& headers, bool accepts_basic) const {
  const bool checks_host = !hosts.empty() || (came_over_loopback && token.empty());
  if (checks_host && !request.host.empty() && !IsKnownHost(request.host, hosts))
    return ErrorReply(403, "The Host '" + request.host + "' is not in http.allowed_hosts.");

  if (ListsOrigin(request.origin)) {
    absl::StrAppend(&headers, "Access-Control-Allow-Origin: ", request.origin,
                    "\r\nAccess-Control-Expose-Headers: X-Request-Id, "
                    "Inference-Header-Content-Length\r\nVary: Origin\r\n");
    // A browser's preflight request comes without the token.
    if (request.method == "OPTIONS") {
      headers +=
          "Access-Control-Allow-Headers: Authorization, Content-Encoding, Content-Type, "
          "Inference-Header-Content-Length, X-Request-Id\r\n";
      return HttpReply{.body = "{}"};
    }
  } else if (!request.origin.empty() && !IsOwnOrigin(request, *this)) {
    return ErrorReply(403, "The Origin '" + request.origin + "' is not in http.allowed_origins.");
  }

  if (AcceptsBearer(request.authorization)) return std::nullopt;
  if (accepts_basic && HasBasicPassword(request.authorization, token)) return std::nullopt;
  headers += accepts_basic ? "WWW-Authenticate: Basic realm=\"graphtap\"\r\n"
                           : "WWW-Authenticate: Bearer\r\n";
  return ErrorReply(401, request.authorization.empty()
                             ? "This route needs the header 'Authorization: Bearer TOKEN'."
                             : "The token is wrong.");
}

}  // namespace graphtap
