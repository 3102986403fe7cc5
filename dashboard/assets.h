#pragma once

#include <optional>

#include "http/message.h"

namespace graphtap {

// The page at "/", and its files under "/static/". They are built into the program.
std::optional<HttpReply> FindAsset(absl::string_view path);

}  // namespace graphtap
