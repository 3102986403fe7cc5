// Values to run a graph on.
#pragma once

#include <map>

#include "graphtap/runtime/graph.h"
#include "program/command.h"

namespace graphtap {

// One value for each input, under the name that the file's flag or the recorded request gave it.
using Sample = std::map<std::string, Tensor>;

// Reads feeds, each a name and a .npy file. The k-th use of each name belongs to the k-th sample.
absl::StatusOr<std::vector<Sample>> ReadSampleFiles(const Flags::Pairs& feeds);

// Returns the inputs of the first thousand requests in a log whose payloads were kept and that
// succeeded.
absl::StatusOr<std::vector<Sample>> ReadRecordedSamples(const std::string& path);

// Returns random floats from -1 to 1, and zeros for inputs of other types. Returns nothing if a
// placeholder's rank is not known.
std::optional<Sample> MakeRandomSample(const Graph& graph);

}  // namespace graphtap
