#pragma once

#include <functional>
#include <string>

#include "cli/logs/reporter.h"
#include "graphtap/reader/log_reader.h"
#include "program/streams.h"

namespace graphtap {

// Turns a batch into output, and may take values out of it. Each thread has its own, so it may keep
// scratch state.
using Formatter = std::function<absl::Status(Batch&, std::string& out)>;

// Reads `path` to its end and writes the formatted batches to standard output, in order. If
// `in_parallel`, one thread formats while another reads.
absl::Status PrintLog(const std::string& path, const ReadOptions& options, const Formatter& format,
                      Output output, bool in_parallel, Reporter& reporter);

// How many threads to use for work that is bound by the processor and by memory.
size_t WorkerCount();

}  // namespace graphtap
