// The bodies of status and metadata replies.
#pragma once

#include <string>

#include "daemon/protocols/rest/route.h"
#include "daemon/versions/version_set.h"

namespace graphtap {

// `versions` is null for a model that is not served here.
absl::StatusOr<std::string> DescribeStatus(const Route& route, const VersionSet* versions);
absl::StatusOr<std::string> DescribeMetadata(const Route& route, const VersionSet* versions);

}  // namespace graphtap
