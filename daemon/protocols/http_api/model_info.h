// The bodies of the REST API's status and metadata replies.
#pragma once

#include <string>

#include "daemon/messages/rest/route.h"
#include "daemon/protocols/catalog.h"

namespace graphtap {

absl::StatusOr<std::string> DescribeStatus(const Route& route, const Catalog& catalog);
absl::StatusOr<std::string> DescribeMetadata(const Route& route, const Catalog& catalog);

}  // namespace graphtap
