#include "runtime/onnx/provenance.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "runtime/graph/names.h"
#include "runtime/graph/origin.h"

namespace graphtap::onnx {
namespace {

constexpr size_t kMaxStackTraceBytes = 32 << 10;

// PyTorch's exporter lists the scopes as Python does: ['', 'bert', 'bert.encoder', 'add']. The last
// is the op's own.
std::string ModuleInScopes(absl::string_view scopes) {
  const std::vector<absl::string_view> parts = absl::StrSplit(scopes, '\'');
  if (parts.size() < 5) return "";
  const absl::string_view module = parts[parts.size() - 4];
  // The exporter gives this name to the nodes that it adds by itself.
  return absl::StartsWith(module, "_empty_nn_module_stack") ? "" : std::string(module);
}

// Its older exporter names a node by its scopes, as in /layer1/layer1.0/conv1/Conv. A numbered
// module repeats the name of the one around it.
std::string ModuleInName(absl::string_view name) {
  if (!absl::StartsWith(name, "/")) return "";
  std::vector<absl::string_view> path;
  for (const absl::string_view scope :
       absl::StrSplit(name.substr(0, name.rfind('/')), '/', absl::SkipEmpty())) {
    if (!path.empty() && absl::StartsWith(scope, absl::StrCat(path.back(), "."))) path.pop_back();
    path.push_back(scope);
  }
  return absl::StrJoin(path, ".");
}

}  // namespace

Provenance Provenance::Of(const proto::onnx::Node& node, const std::string& stem,
                          const Provenance& caller) {
  Provenance found{.stem = stem,
                   .op = ToLooseName(node.op_type()),
                   .module = ModuleInName(node.name()),
                   .stack_trace = node.doc_string()};
  std::ranges::remove_copy(node.input(), std::back_inserter(found.inputs), "");
  for (const auto& entry : node.metadata_props()) {
    if (entry.key() == "pkg.torch.onnx.name_scopes") found.module = ModuleInScopes(entry.value());
    if (entry.key() == "pkg.torch.onnx.stack_trace") found.stack_trace = entry.value();
  }
  found.module = found.module.empty() ? caller.module : ToLooseName(found.module);
  if (found.stack_trace.empty() || found.stack_trace.size() > kMaxStackTraceBytes)
    found.stack_trace = caller.stack_trace;
  return found;
}

void Provenance::MarkHelper(proto::NodeDef& message) const {
  auto& attrs = *message.mutable_attr();
  attrs[kOriginNameAttr].set_s(name.empty() ? stem : name);
  attrs[kOriginOpAttr].set_s(op);
  attrs[kHelperAttr].set_b(true);
}

void Provenance::MarkOwn(proto::NodeDef& message, bool is_first_output) const {
  MarkHelper(message);
  auto& attrs = *message.mutable_attr();
  attrs.erase(kHelperAttr);
  if (!module.empty()) attrs[kModuleAttr].set_s(module);
  if (!is_first_output) return;
  if (!stack_trace.empty()) attrs[kStackTraceAttr].set_s(stack_trace);
  proto::AttrValue::ListValue& names = *attrs[kOriginInputsAttr].mutable_list();
  for (const std::string& input : inputs) names.add_s(input);
}

}  // namespace graphtap::onnx
