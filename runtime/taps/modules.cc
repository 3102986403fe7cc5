#include "runtime/taps/modules.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/match.h>

#include "runtime/graph/origin.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

absl::string_view ModuleOf(const Node& node) { return AttrOrEmpty(*node.message, kModuleAttr).s(); }

bool IsWithin(absl::string_view inner, absl::string_view module) {
  return absl::StartsWith(inner, module) &&
         (inner.size() == module.size() || inner[module.size()] == '.');
}

}  // namespace

std::map<std::string, std::set<int>> FindModuleOutputs(const Subgraph& source,
                                                       const std::vector<bool>& needed) {
  const std::vector<Node>& nodes = source.graph->nodes();
  absl::flat_hash_map<absl::string_view, absl::string_view> modules;  // By a node's shown name.
  for (const Node& node : nodes) {
    if (!ModuleOf(node).empty()) modules[node.shown_name()] = ModuleOf(node);
  }
  std::map<std::string, std::set<int>> outputs;
  if (modules.empty()) return outputs;
  std::set<int> used_at_home;
  const auto note_read = [&](TensorId id, absl::string_view readers_module) {
    if (!nodes[id.node].is_typed || nodes[id.node].op == "Const") return;
    if (readers_module == ModuleOf(nodes[id.node])) used_at_home.insert(id.node);
    for (absl::string_view module = ModuleOf(nodes[id.node]);
         !module.empty() && !IsWithin(readers_module, module);) {
      outputs[std::string(module)].insert(id.node);
      const size_t dot = module.rfind('.');
      module = module.substr(0, dot == absl::string_view::npos ? 0 : dot);
    }
  };
  for (size_t id = 0; id < nodes.size(); ++id) {
    if (!needed[id] || nodes[id].op == "Shape") continue;
    for (const TensorId input : nodes[id].inputs) note_read(input, modules[nodes[id].shown_name()]);
  }
  for (const TensorId result : source.results) note_read(result, "");
  // The exporter shares the sizes that one module works out with the others. Those are no outputs.
  const auto is_float = [&](int id) {
    return std::ranges::any_of(nodes[id].outputs,
                               [](OutputType type) { return IsOneOf(kFloatTypes, type.dtype); });
  };
  // Nor are the masks and casts that it makes for its own use, which the exporter shares too.
  const auto is_preparation = [&](int id) {
    const absl::string_view op = nodes[id].shown_op();
    return used_at_home.contains(id) && (op == "Where" || op == "Cast" || op == "Expand");
  };
  for (auto& [module, ids] : outputs) {
    if (std::ranges::any_of(ids, is_float)) std::erase_if(ids, std::not_fn(is_float));
    if (!std::ranges::all_of(ids, is_preparation)) std::erase_if(ids, is_preparation);
  }
  return outputs;
}

}  // namespace graphtap
