#pragma once

#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "store/object_name.h"

namespace graphtap {

struct Credentials {
  std::string access_key;  // Empty to send requests unsigned.
  std::string secret_key;
  std::string session_token;
};

struct StoreSettings {
  // Reads the environment, and then the profile in the shared files, in the order that AWS's own
  // tools use. Fails on a setting that would lead those tools to another host or identity than
  // ours.
  static absl::StatusOr<StoreSettings> Load(absl::string_view scheme);

  // Returns the address of an object, or of its bucket.
  std::string UrlOf(const ObjectName& name) const;

  std::string endpoint;          // Empty for Amazon's own.
  std::string addressing_style;  // "path", "virtual", or else the usual one for the endpoint.
  std::string region;
  std::string ca_bundle;
  Credentials credentials;
  std::string credential_process;  // If it is not empty, this command gives the credentials.
};

// Checks that the credentials are complete, and fit to go into a request's headers. `source` names
// them in an error.
absl::Status CheckCredentials(const Credentials& credentials, absl::string_view source);

// Percent-encodes `text` as SigV4 requires. libcurl 7 signs an address without normalising it.
std::string EscapeForSigning(const std::string& text);

}  // namespace graphtap
