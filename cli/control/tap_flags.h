#pragma once

#include <optional>
#include <string>

#include "base/units.h"
#include "program/command.h"
#include "proto/tap_text.h"

namespace graphtap {

// The flags that give a tap its settings.
struct TapFlags {
  enum class Target : uint8_t { kDaemon, kThisProcess };

  // Declares "as", "every", "range", "fail" and "max-bytes", each with `prefix` in front.
  void Declare(Flags& flags, const std::string& prefix, Target target);

  size_t form = 0;  // An index into kTapForms.
  int64_t every = 1;
  std::optional<TapBounds> range;
  bool fails = false;
  uint64_t max_bytes = kMiB;
};

}  // namespace graphtap
