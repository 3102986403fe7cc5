#pragma once

#include <functional>
#include <memory>

#include "graphtap/base/file_system.h"
#include "store/client.h"

namespace graphtap {

// Returns a file that becomes the object at its Sync(), which ends it and calls `on_stored`. A long
// file is sent in parts, so at most 16 MiB is in memory. `client` must outlive it.
std::unique_ptr<WritableFile> WriteObject(StoreClient* client, ObjectName name,
                                          std::function<void()> on_stored);

}  // namespace graphtap
