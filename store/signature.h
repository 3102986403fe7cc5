// AWS Signature Version 4. libcurl can sign too, but its releases disagree about how to escape a
// query, and 8.14 refuses to sign a path that it may not normalise.
#pragma once

#include <map>
#include <string>

#include <absl/time/time.h>

#include "store/libraries.h"
#include "store/settings.h"

namespace graphtap {

// Headers by their names, in lower case.
using StoreHeaders = std::map<std::string, std::string>;

// Returns the bytes of a digest.
std::string Digest(const CryptoFunctions& crypto, const EVP_MD* algorithm, absl::string_view bytes);

// Adds the host, the date and the signature to `headers`, which must have x-amz-content-sha256. The
// URL must be escaped for signing, and the keys of its query must be in order.
void Sign(const CryptoFunctions& crypto, const StoreSettings& settings, absl::Time now,
          absl::string_view method, absl::string_view url, StoreHeaders& headers);

}  // namespace graphtap
