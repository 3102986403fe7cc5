#pragma once

#include "cli/control/tap_flags.h"
#include "recorder/model.h"

namespace graphtap {

// The flags that look inside a step: --tap with its settings, and --check-numerics.
class WatchFlags {
 public:
  void Declare(Flags& flags);
  void ApplyTo(ModelSpec& spec) const;

 private:
  std::vector<std::string> tensors_;
  TapFlags tap_;
  std::string check_numerics_;
};

}  // namespace graphtap
