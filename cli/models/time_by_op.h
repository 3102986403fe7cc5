#pragma once

#include <map>

#include "graphtap/runtime/session.h"
#include "present/json.h"

namespace graphtap {

// Adds up the time that steps spend in each kind of op, or in each node.
class TimeByOp final : public Profiler {
 public:
  explicit TimeByOp(bool by_node) : by_node_(by_node) {}

  void OnOp(const Node& node, absl::Duration time) override { Add(node, "", time); }
  void OnSpan(const Node& node, const Span& span) override;

  // Both give the averages over `steps` steps, with the largest first.
  std::string ToText(int64_t steps) const;
  void Write(int64_t steps, Json& json) const;

 private:
  struct Row {
    std::string name;
    double micros = 0;
    double calls = 0;
  };

  void Add(const Node& node, absl::string_view where, absl::Duration time);
  std::vector<Row> ListForOneStep(int64_t steps) const;

  const bool by_node_;
  std::map<std::string, Row> rows_;
};

}  // namespace graphtap
