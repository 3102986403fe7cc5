#pragma once

#include <memory>

#include "graphtap/base/file_system.h"

namespace graphtap {

// The most descriptors that the cache below holds for segments, however many are being written. If
// the process's limit on open files is high enough, that is one for each job that there can be.
int MaxSegmentDescriptors();

// Returns the local file system, for use by many writers. It keeps a limited number of segments
// open, and opens each further one only for the length of a write. Such a run costs just one
// descriptor, for its lock.
std::unique_ptr<FileSystem> MakeDescriptorCache(int max_descriptors = MaxSegmentDescriptors());

}  // namespace graphtap
