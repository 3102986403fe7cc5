// graphtap's own Print and Assert, since ONNX has neither. Each hands its first input on, so that
// an exporter keeps it and it runs in its turn.

#include "runtime/graph/names.h"
#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

// An exporter makes up the output's name, so the records can be given a better one.
void UseGivenName(const SourceNode& node) {
  Provenance provenance = node.b.provenance();
  provenance.name = ToLooseName(node.String("name", ""));
  node.b.set_provenance(std::move(provenance));
}

// Returns the inputs from `first` on, or input 0 if there are none.
Syms ShownInputs(const SourceNode& node, size_t first) {
  if (node.inputs.size() <= first) return {node[0]};
  return {node.inputs.begin() + static_cast<ptrdiff_t>(first), node.inputs.end()};
}

Sym Print(const SourceNode& node) {
  UseGivenName(node);
  const Attrs attrs =
      node.PassOn({{"message", ""}, {"first_n", int64_t{0}}, {"summarize", int64_t{0}}});
  return node[0].To("Print", ShownInputs(node, 1), attrs).WithRank(node[0].rank);
}

Sym Assert(const SourceNode& node) {
  UseGivenName(node);
  Syms inputs = ShownInputs(node, 2);
  if (node.Find("message") != nullptr)
    inputs.insert(inputs.begin(), node.b.Text(node.String("message", "")));
  inputs.insert(inputs.begin(), node[1].Flat().Reduced("All", 0));
  return node.b.After(node[0], "Assert", inputs, node.PassOn({{"summarize", int64_t{0}}}));
}

}  // namespace

void AddLoggingOps(OpTable& table) {
  table.Add("Assert", OpKind::kNeedsDType, Assert);
  table.Add("Print", OpKind::kNeedsDType, Print);
}

}  // namespace graphtap::onnx
