// What `graph inspect` prints.
#pragma once

#include "graphtap/runtime/inspect.h"
#include "recorder/source_lines.h"

namespace graphtap {

struct InspectionReport {
  std::string ToText(bool lists_nodes) const;
  std::string ToJson() const;
  std::string ToDot() const;

  // Describes one node. For a constant, that includes its values.
  absl::StatusOr<std::string> DescribeNode(const std::string& name) const;

  // Fails if the model is broken, or the step needs an op that graphtap lacks.
  absl::Status Check() const;

  const LoadedModel& model;
  SourceLines& sources;
  Inspection found;
  std::vector<std::string> problems;
};

}  // namespace graphtap
