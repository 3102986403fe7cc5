#pragma once

#include "http/message.h"

namespace graphtap {

// Cuts a reply down to the bytes that the request's Range header asks for. As RFC 9110 allows, a
// header with several ranges, or one that cannot be read, gets the whole reply.
HttpReply KeepRequestedRange(HttpReply reply, absl::string_view header_lines);

}  // namespace graphtap
