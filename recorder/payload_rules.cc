#include "recorder/payload_rules.h"

#include <random>

namespace graphtap {

uint64_t PayloadRules::MakeSalt() const {
  if (!expire) return 0;
  thread_local std::random_device random;
  return uint64_t{random()} << 32 | random() | 1;
}

}  // namespace graphtap
