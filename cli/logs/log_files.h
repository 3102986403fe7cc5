// Where the commands read logs: the local disk, or an object store if the path says so.
#pragma once

#include "graphtap/reader/log_reader.h"
#include "graphtap/store/object_store.h"

namespace graphtap {

inline constexpr const char* kPathHelp =
    "A record file, a directory tree of them, or s3://BUCKET/PREFIX";

// Returns a file system that lists a store once, so that all of a command's passes see the same
// objects.
FileSystem& LogFiles();

// Returns a file system that lists a store again about every two seconds.
FileSystem& FollowedLogFiles();

// Returns the options with which a command reads LogFiles().
ReadOptions LogReadOptions();

}  // namespace graphtap
