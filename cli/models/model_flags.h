#pragma once

#include "cli/models/watch_flags.h"
#include "program/command.h"

namespace graphtap {

// The flags that `run` and `bench` share.
struct ModelFlags {
  void Declare(Flags& flags);

  // Checks the flags, and completes `spec` from them. Call it before anything is written.
  absl::Status CompleteSpec();

  ModelSpec spec;
  Flags::Pairs feeds;
  WatchFlags watch;
  std::string device = "cpu";
  std::string precision = "float32";
  int64_t threads = 0;
  int64_t steps = 0;  // 0 if not given.
  std::string logdir;
  std::string out;
  std::string trace;
};

}  // namespace graphtap
