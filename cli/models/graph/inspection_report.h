// What `graph inspect` prints.
#pragma once

#include "graphtap/runtime/inspect.h"

namespace graphtap {

struct InspectionReport {
  std::string ToText(bool lists_nodes) const;
  std::string ToJson() const;
  std::string ToDot() const;

  // Describes one node. For a constant, that includes its values.
  absl::StatusOr<std::string> DescribeNode(const std::string& name) const;

  const LoadedModel& model;
  Inspection found;
  std::vector<std::string> problems;
};

}  // namespace graphtap
