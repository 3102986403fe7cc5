#pragma once

#include "daemon/protocols/catalog.h"
#include "http/server.h"

namespace graphtap {

// Does for KServe v2, under /v2, what HandleRest() does for /v1/.
void HandleKServe(const Catalog& catalog, HttpRequest& request, uint64_t max_body_bytes,
                  std::shared_ptr<Responder> responder);

}  // namespace graphtap
