#pragma once

#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "store/object_name.h"

namespace graphtap {

struct StoreSettings {
  // From the environment, and then from the profile in the shared files.
  static absl::StatusOr<StoreSettings> Load(absl::string_view scheme);

  // The address of an object, or of its bucket.
  std::string UrlOf(const ObjectName& name) const;

  std::string endpoint;  // Empty for Amazon's own.
  std::string region;
  std::string access_key;  // Empty to send requests unsigned.
  std::string secret_key;
  std::string session_token;
  std::string ca_bundle;
};

// As SigV4 wants it. libcurl 7 signs an address as it stands.
std::string EscapeForSigning(const std::string& text);

}  // namespace graphtap
