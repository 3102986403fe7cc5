// Where the commands read logs: the local disk, or an object store if the path says so.
#pragma once

#include "graphtap/store/object_store.h"

namespace graphtap {

inline constexpr const char* kPathHelp =
    "A record file, a directory tree of them, or s3://BUCKET/PREFIX";

// It lists a store once, so that a command's passes all see the same objects.
FileSystem& LogFiles();

// It lists a store again every two seconds or so.
FileSystem& FollowedLogFiles();

}  // namespace graphtap
