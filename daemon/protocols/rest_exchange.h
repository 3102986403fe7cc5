#pragma once

#include <memory>

#include "daemon/protocols/rest/route.h"
#include "daemon/serving/exchange.h"
#include "http/server.h"

namespace graphtap {

// A predict, classify or regress request in TensorFlow Serving's REST API. It takes the body of
// `request`, which may grow to `max_body_bytes` as it is decompressed.
std::unique_ptr<Exchange> MakeRestExchange(Method method, HttpRequest& request,
                                           uint64_t max_body_bytes,
                                           std::shared_ptr<Responder> responder);

}  // namespace graphtap
