#include "runtime/onnx/node_order.h"

#include <queue>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/string_view.h>

namespace graphtap::onnx {
namespace {

using NameSet = absl::flat_hash_set<absl::string_view>;

// Adds the node's inputs, and the names that its graphs take from outside them.
void AddReads(const proto::onnx::Node& node, NameSet& reads) {
  reads.insert(node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const proto::onnx::Graph& graph = attribute.g();
    NameSet inner;
    for (const auto& each : graph.node()) AddReads(each, inner);
    for (const auto& output : graph.output()) inner.insert(output.name());
    for (const auto& input : graph.input()) inner.erase(input.name());
    for (const auto& tensor : graph.initializer()) inner.erase(tensor.name());
    for (const auto& each : graph.node()) {
      for (const std::string& output : each.output()) inner.erase(output);
    }
    reads.insert(inner.begin(), inner.end());
  }
}

}  // namespace

std::vector<const proto::onnx::Node*> InOrderOfUse(const NodeList& nodes) {
  absl::flat_hash_map<absl::string_view, int> makers;
  for (int id = 0; id < nodes.size(); ++id) {
    for (const std::string& output : nodes[id].output()) makers.emplace(output, id);
  }
  makers.erase("");
  std::vector<int> waiting(nodes.size());
  std::vector<std::vector<int>> readers(nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int id = 0; id < nodes.size(); ++id) {
    NameSet reads;
    AddReads(nodes[id], reads);
    for (const absl::string_view name : reads) {
      const auto maker = makers.find(name);
      if (maker == makers.end()) continue;
      readers[maker->second].push_back(id);
      ++waiting[id];
    }
    if (waiting[id] == 0) ready.push(id);
  }
  std::vector<const proto::onnx::Node*> ordered;
  while (!ready.empty()) {
    const int id = ready.top();
    ready.pop();
    ordered.push_back(&nodes[id]);
    for (const int reader : readers[id]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  for (int id = 0; id < nodes.size(); ++id) {
    if (waiting[id] > 0) ordered.push_back(&nodes[id]);
  }
  return ordered;
}

}  // namespace graphtap::onnx
