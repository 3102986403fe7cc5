// The name and summary of each command of graphtap-models. graphtap lists them in its own help.
#pragma once

#include "program/command.h"

namespace graphtap {

inline constexpr Heading kBenchHeading = {
    "bench", "Time a model's steps. Prints are made, and recorded with --logdir, but not shown."};
inline constexpr Heading kDevicesHeading = {
    "devices", "List what graphs can run on, or say what a GPU lacks."};
inline constexpr Heading kGraphHeading = {"graph",
                                          "Look into a model's graph, or make another of it."};
inline constexpr Heading kOpsHeading = {"ops", "List the ops that graphtap can run."};
inline constexpr Heading kProfileHeading = {
    "profile", "Run a model over training data, and save its profile as a baseline for drift."};
inline constexpr Heading kReplayHeading = {
    "replay", "Run recorded requests or a step again, on the same version or on a new one."};
inline constexpr Heading kRunHeading = {
    "run", "Run a model's steps, show what it prints, and record it if asked."};

}  // namespace graphtap
