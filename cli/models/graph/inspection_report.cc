#include "cli/models/graph/inspection_report.h"

#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <google/protobuf/text_format.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/proto/graph.pb.h"
#include "present/json.h"
#include "present/table.h"
#include "runtime/graph/names.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

// Newer releases of protobuf garble ShortDebugString on purpose, so that nobody relies on it.
std::string OneLineOfText(const google::protobuf::Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  if (!printer.PrintToString(message, &text)) return "?";
  absl::StripTrailingAsciiWhitespace(&text);
  return text;
}

using Rows = std::vector<std::vector<std::string>>;

absl::string_view OpOf(const NodeFacts& facts) {
  return absl::StripPrefix(facts.node->op, kBrokenOp);
}

bool IsUnsupported(const NodeFacts& facts) {
  return facts.node->op_def == nullptr && OpOf(facts) == facts.node->op;
}

bool Logs(const NodeFacts& facts) {
  return facts.node->op_def != nullptr && facts.node->op_def->logs;
}

std::string TypeText(DType dtype, const PartialShape& shape) {
  return absl::StrCat(DTypeName(dtype), " ", shape.dims ? ShapeText(*shape.dims) : "?");
}

std::string OutputsText(const NodeFacts& facts) {
  return absl::StrJoin(facts.outputs, ", ", [](std::string* out, const NodeFacts::Output& output) {
    *out += TypeText(output.dtype, output.shape);
  });
}

std::string Amount(std::optional<double> amount) {
  return amount ? absl::StrFormat("%.0f", *amount) : "unknown";
}

// Sums over a set of nodes. Only the nodes that run have costs.
struct Totals {
  void Add(const NodeFacts& facts) {
    ++count;
    runs |= facts.runs;
    if (facts.flops) flops = flops.value_or(0) + *facts.flops;
    if (facts.bytes) bytes = bytes.value_or(0) + *facts.bytes;
    if (facts.runs && !facts.flops) ++unknown;
  }

  std::string Show(std::optional<double> amount) const { return runs ? Amount(amount) : "-"; }

  bool runs = false;
  int64_t count = 0;
  int64_t unknown = 0;
  std::optional<double> flops;
  std::optional<double> bytes;
};

std::map<absl::string_view, Totals> TotalsByOp(const Inspection& found, Totals& all) {
  std::map<absl::string_view, Totals> totals;
  for (const NodeFacts& facts : found.nodes) {
    totals[OpOf(facts)].Add(facts);
    all.Add(facts);
  }
  return totals;
}

const NodeFacts::Output* FindOutput(const Inspection& found, const std::string& tensor) {
  for (const auto& [name, output] :
       {std::pair<absl::string_view, int>(tensor, 0), SplitTensorName(tensor)}) {
    const auto facts = std::ranges::find(found.nodes, name, &NodeFacts::name);
    if (facts != found.nodes.end() && output < std::ssize(facts->outputs))
      return &facts->outputs[output];
  }
  return nullptr;
}

void AppendSection(absl::string_view title, Rows rows, absl::string_view alignment,
                   std::string& text) {
  if (rows.empty()) return;
  absl::StrAppend(&text, "\n", EscapeControls(title), "\n");
  AppendTable(std::move(rows), alignment, text);
}

void AppendInterface(const LoadedModel& model, const Inspection& found, std::string& text) {
  for (const auto& [name, signature] : model.signatures) {
    Rows rows;
    for (const auto& [key, info] : signature.inputs)
      rows.push_back({"input", key, TypeText(info.dtype, info.shape), info.name});
    for (const auto& [key, info] : signature.optional_inputs)
      rows.push_back({"optional", key, TypeText(info.dtype, info.shape), info.name});
    for (const auto& [key, info] : signature.outputs)
      rows.push_back({"output", key, TypeText(info.dtype, info.shape), info.name});
    AppendSection("Signature " + name, std::move(rows), "llll", text);
  }
  Rows rows;
  for (const auto& [side, names] :
       {std::pair("input", &found.inputs), std::pair("output", &found.outputs)}) {
    for (const std::string& name : *names) {
      const NodeFacts::Output* const output = FindOutput(found, name);
      rows.push_back(
          {side, name, output != nullptr ? TypeText(output->dtype, output->shape) : "?"});
    }
  }
  AppendSection("The step", std::move(rows), "lll", text);
}

void WriteType(DType dtype, const PartialShape& shape, Json& json) {
  json.Key("dtype").String(DTypeName(dtype));
  if (!shape.dims) {
    json.Key("shape").Null();
    return;
  }
  json.Key("shape").Array(*shape.dims, [&](int64_t size) {
    if (size < 0) {
      json.Null();
    } else {
      json.Number(size);
    }
  });
}

void WriteAmount(std::optional<double> amount, Json& json) {
  if (amount) {
    json.Number(*amount);
  } else {
    json.Null();
  }
}

void WriteCosts(std::optional<double> flops, std::optional<double> bytes, Json& json) {
  WriteAmount(flops, json.Key("flops"));
  WriteAmount(bytes, json.Key("bytes"));
}

void WriteSignature(const Signature& signature, Json& json) {
  for (const auto& [side, tensors] : {std::pair("inputs", &signature.inputs),
                                      std::pair("optional_inputs", &signature.optional_inputs),
                                      std::pair("outputs", &signature.outputs)}) {
    json.Key(side).Object([&, tensors = tensors] {
      for (const auto& entry : *tensors) {
        json.Key(entry.first).Object([&] {
          json.Key("name").String(entry.second.name);
          WriteType(entry.second.dtype, entry.second.shape, json);
        });
      }
    });
  }
}

void WriteNode(const NodeFacts& facts, Json& json) {
  json.Key("name").String(facts.name);
  json.Key("op").String(OpOf(facts));
  json.Key("runs").Bool(facts.runs);
  json.Key("outputs").Array(facts.outputs, [&](const NodeFacts::Output& output) {
    json.Object([&] { WriteType(output.dtype, output.shape, json); });
  });
  WriteCosts(facts.flops, facts.bytes, json);
}

}  // namespace

std::string InspectionReport::ToText(bool lists_nodes) const {
  Totals all;
  Rows ops = {{"op", "nodes", "FLOPs", "bytes"}};
  for (const auto& [op, totals] : TotalsByOp(found, all))
    ops.push_back({std::string(op), absl::StrCat(totals.count), totals.Show(totals.flops),
                   totals.Show(totals.bytes)});
  std::string text = absl::StrCat(
      all.count, " nodes; ", found.parameters, " parameters in ",
      FormatBytes(found.parameter_bytes), "; ", Amount(all.flops), " FLOPs a step",
      all.unknown > 0 ? absl::StrCat(", and ", all.unknown, " node(s) whose FLOPs are unknown")
                      : "",
      "\n");
  Rows wrong;
  for (const std::string& problem : problems) wrong.push_back({problem});
  if (!found.trouble.ok())
    wrong.push_back({absl::StrCat("some shapes are unknown: ", found.trouble.message())});
  AppendSection("Problems", std::move(wrong), "l", text);
  AppendInterface(model, found, text);
  Rows unsupported;
  Rows logging;
  Rows nodes = {{"node", "op", "outputs", "FLOPs", "bytes"}};
  for (const NodeFacts& facts : found.nodes) {
    const std::string op(OpOf(facts));
    const char* const runs = facts.runs ? "runs" : "does not run";
    if (IsUnsupported(facts))
      unsupported.push_back({op, facts.name, facts.runs ? "needed" : "not needed"});
    if (Logs(facts)) logging.push_back({op, facts.name, runs});
    nodes.push_back({facts.name, op, OutputsText(facts), facts.runs ? Amount(facts.flops) : runs,
                     facts.runs ? Amount(facts.bytes) : ""});
  }
  AppendSection("Unsupported ops", std::move(unsupported), "lll", text);
  AppendSection("Prints and asserts", std::move(logging), "lll", text);
  AppendSection("Ops", std::move(ops), "lrrr", text);
  if (lists_nodes) AppendSection("Nodes", std::move(nodes), "lllrr", text);
  return text;
}

std::string InspectionReport::ToJson() const {
  std::string text;
  Json json(&text);
  const auto write_text = [&](absl::string_view item) { json.String(item); };
  json.Object([&] {
    json.Key("signatures").Object([&] {
      for (const auto& entry : model.signatures)
        json.Key(entry.first).Object([&] { WriteSignature(entry.second, json); });
    });
    json.Key("inputs").Array(found.inputs, write_text);
    json.Key("outputs").Array(found.outputs, write_text);
    json.Key("problems").Array(problems, write_text);
    json.Key("parameters").Number(found.parameters);
    json.Key("parameter_bytes").Number(found.parameter_bytes);
    Totals all;
    json.Key("ops").Object([&] {
      for (const auto& [op, totals] : TotalsByOp(found, all)) json.Key(op).Number(totals.count);
    });
    WriteCosts(all.flops, all.bytes, json);
    json.Key("nodes_of_unknown_flops").Number(all.unknown);
    std::set<absl::string_view> unsupported;
    for (const NodeFacts& facts : found.nodes | std::views::filter(IsUnsupported))
      unsupported.insert(facts.node->op);
    json.Key("unsupported").Array(unsupported, write_text);
    json.Key("nodes").Array(
        found.nodes, [&](const NodeFacts& facts) { json.Object([&] { WriteNode(facts, json); }); });
  });
  return text + "\n";
}

// Draws only the main graph. Nodes are identified by number, so that only labels need escaping.
std::string InspectionReport::ToDot() const {
  const auto escape = [](absl::string_view label) {
    return absl::StrReplaceAll(EscapeControls(label), {{"\\", "\\\\"}, {"\"", "\\\""}});
  };
  const std::span<const Node> nodes = model.graph->nodes();
  std::string text = "digraph {\n  node [shape=box];\n";
  for (const NodeFacts& facts : found.nodes) {
    if (facts.name != facts.node->name) continue;
    const ptrdiff_t id = facts.node - nodes.data();
    absl::StrAppend(&text, "  n", id, " [label=\"", escape(facts.name), "\\n", escape(OpOf(facts)),
                    " ", OutputsText(facts), "\"", facts.runs ? "" : " color=gray fontcolor=gray",
                    "];\n");
    for (const TensorId input : facts.node->inputs)
      absl::StrAppend(&text, "  n", input.node, " -> n", id, ";\n");
    for (const int input : facts.node->control_inputs)
      absl::StrAppend(&text, "  n", input, " -> n", id, " [style=dashed];\n");
  }
  return text + "}\n";
}

absl::StatusOr<std::string> InspectionReport::DescribeNode(const std::string& name) const {
  constexpr int64_t kMaxWhole = 1000;
  constexpr int64_t kEdgeElements = 3;
  auto facts = std::ranges::find(found.nodes, name, &NodeFacts::name);
  if (facts == found.nodes.end())
    facts = std::ranges::find(found.nodes, SplitTensorName(name).first, &NodeFacts::name);
  if (facts == found.nodes.end()) {
    std::vector<absl::string_view> names(found.nodes.size());
    std::ranges::transform(found.nodes, names.begin(), &NodeFacts::name);
    return absl::NotFoundError("the graph has no node '" + name + "'" + DidYouMean(name, names));
  }
  const Node& node = *facts->node;
  Rows rows = {
      {"op", std::string(OpOf(*facts))},    {"inputs", absl::StrJoin(node.message->input(), ", ")},
      {"outputs", OutputsText(*facts)},     {"device", node.message->device()},
      {"runs", facts->runs ? "yes" : "no"}, {"FLOPs", Amount(facts->flops)},
      {"bytes", Amount(facts->bytes)}};
  const absl::StatusOr<Tensor> value = node.Attr<Tensor>("value");
  const size_t first_attr = rows.size();
  for (const auto& [attr, setting] : node.message->attr()) {
    if (attr != "value" || !value.ok()) rows.push_back({"attr " + attr, OneLineOfText(setting)});
  }
  std::sort(rows.begin() + static_cast<ptrdiff_t>(first_attr), rows.end());
  std::string text = facts->name + "\n";
  AppendTable(std::move(rows), "ll", text);
  if (!value.ok()) return text;
  AppendExactElements(*value, value->size() <= kMaxWhole ? -1 : kEdgeElements, text);
  return EscapeControls(text, "\n") + "\n";
}

}  // namespace graphtap
