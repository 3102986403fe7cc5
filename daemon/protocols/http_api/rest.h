#pragma once

#include "daemon/protocols/catalog.h"
#include "http/server.h"

namespace graphtap {

// Answers a request in TensorFlow Serving's REST API, under /v1/. It may take the request's body,
// which may grow to `max_body_bytes` as it is decompressed.
void HandleRest(const Catalog& catalog, HttpRequest& request, uint64_t max_body_bytes,
                std::shared_ptr<Responder> responder);

}  // namespace graphtap
