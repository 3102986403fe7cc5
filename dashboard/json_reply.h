#pragma once

#include "http/message.h"
#include "present/json.h"

namespace graphtap {

// Returns a reply of one JSON object, whose members `fill` writes.
HttpReply JsonReply(const auto& fill) {
  HttpReply reply;
  Json json(&reply.body);
  json.Object([&] { fill(json); });
  return reply;
}

}  // namespace graphtap
