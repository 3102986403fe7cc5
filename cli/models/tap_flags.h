#pragma once

#include "program/command.h"
#include "recorder/model.h"

namespace graphtap {

// --as, --every, --range and --max-bytes, each after `prefix`.
void DeclareTapSettings(Flags& flags, const std::string& prefix, Tap& tap);

// --tap with its settings, and --check-numerics.
class WatchFlags {
 public:
  void Declare(Flags& flags);
  void ApplyTo(ModelSpec& spec) const;

 private:
  std::vector<std::string> tensors_;
  Tap settings_;
  std::string check_numerics_;
};

}  // namespace graphtap
