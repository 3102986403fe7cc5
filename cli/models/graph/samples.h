// Values to run a graph on.
#pragma once

#include <map>

#include "graphtap/runtime/graph.h"
#include "program/command.h"

namespace graphtap {

// By the names that their source has for the inputs.
using Sample = std::map<std::string, Tensor>;

// Each is a name and a .npy file. The k-th use of each name belongs to the k-th sample.
absl::StatusOr<std::vector<Sample>> ReadSampleFiles(const Flags::Pairs& feeds);

// The inputs of the first thousand requests in a log whose payloads were kept and that succeeded.
absl::StatusOr<std::vector<Sample>> ReadRecordedSamples(const std::string& path);

// Floats from -1 to 1, and zeros for the rest. Nothing if a placeholder's rank is not known.
std::optional<Sample> MakeUpSample(const Graph& graph);

}  // namespace graphtap
