#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace graphtap {

// What a job that keeps payloads must hold back all the same.
struct PayloadRules {
  // Whether errors, and the data of asserts, may show a request's values. They could neither leave
  // one input out nor expire.
  bool AllowQuoting() const { return omitted.empty() && !expire; }

  bool Omits(const std::string& key, const std::string& tensor) const {
    return omitted.contains(key) || omitted.contains(tensor);
  }

  // Returns a payload's `salt`, which event.proto explains, or 0 if it needs none.
  uint64_t MakeSalt() const;

  std::set<std::string> omitted;  // Keys of signatures, and names of tensors.
  bool expire = false;            // The log's retention erases payloads before other records.
};

}  // namespace graphtap
