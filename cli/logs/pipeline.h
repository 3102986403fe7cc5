#pragma once

#include <functional>
#include <string>

#include "cli/logs/reporter.h"
#include "graphtap/reader/log_reader.h"
#include "program/streams.h"

namespace graphtap {

// Turns a batch into output. Each thread has its own copy of
// the function, so it may keep scratch state.
using Formatter = std::function<absl::Status(const Batch&, std::string& out)>;

// Reads `path` to its end and writes the formatted batches to standard output, in order. If
// `in_parallel`, one thread formats while another reads.
absl::Status PrintLog(const std::string& path, const ReadOptions& options, const Formatter& format,
                      Output output, bool in_parallel, Reporter& reporter);

// Returns how many threads to use for work that is bound by the processor and by memory.
size_t WorkerCount();

}  // namespace graphtap
