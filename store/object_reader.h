#pragma once

#include <memory>

#include "graphtap/base/file_system.h"
#include "store/block_cache.h"
#include "store/client.h"

namespace graphtap {

// Returns a file that reads the object by range, through `cache`. Opening it makes no request.
// `client` and `cache` must outlive it.
std::unique_ptr<ReadableFile> ReadObject(StoreClient* client, BlockCache* cache, ObjectName name,
                                         const FileInfo& info, bool refuses_replacement);

}  // namespace graphtap
