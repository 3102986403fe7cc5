// A stream takes pinned memory, a workspace and the libraries' handles, which are slow to get. So a
// few that have been given up are kept for the next context. All of this is thread-safe.
#pragma once

#include "runtime/device/backend/backend.h"

namespace graphtap::gpu {

// Returns a stream that was kept, or null if there is none.
std::unique_ptr<Stream> TakeSpareStream(const Backend& backend);

// Keeps an idle stream for later, or closes it if there are enough.
void KeepSpareStream(const Backend& backend, std::unique_ptr<Stream> stream);

void CloseSpareStreams();

}  // namespace graphtap::gpu
