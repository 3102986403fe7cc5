// What is known of where an ONNX node comes from. The nodes that are made for it carry that along.
#pragma once

#include <string>
#include <vector>

#include "graphtap/proto/graph.pb.h"
#include "graphtap/proto/onnx.pb.h"

namespace graphtap::onnx {

struct Provenance {
  // `stem` is the name of the node's first output. `caller` is the node whose function or graph it
  // lies in, which speaks for it if it says nothing itself.
  static Provenance Of(const proto::onnx::Node& node, const std::string& stem,
                       const Provenance& caller);

  // Every new node is marked as a helper. One that turns out to make a tensor of the model's own is
  // then marked as that.
  void MarkHelper(proto::NodeDef& message) const;
  void MarkOwn(proto::NodeDef& message, bool is_first_output) const;

  std::string stem;
  std::string op;
  std::string name;  // Users see this in place of the stem, if it is set.
  std::vector<std::string> inputs;
  std::string module;
  std::string stack_trace;
};

}  // namespace graphtap::onnx
