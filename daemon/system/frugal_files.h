#pragma once

#include <memory>

#include "graphtap/base/file_system.h"

namespace graphtap {

// The most descriptors that it holds for segments, however many are being written.
// Given a high enough limit on the process, that is one for each job there can be.
int MaxSegmentDescriptors();

// The local file system, for many writers. Past a number of open segments, each further one is
// opened only for the length of a write. A run then costs one descriptor, for its lock.
std::unique_ptr<FileSystem> MakeFrugalFiles(int max_descriptors = MaxSegmentDescriptors());

}  // namespace graphtap
