#pragma once

#include <optional>

#include "http/message.h"

namespace graphtap {

// Returns the page for "/", or one of its files under "/static/". They are built into the program.
std::optional<HttpReply> FindAsset(absl::string_view path);

}  // namespace graphtap
