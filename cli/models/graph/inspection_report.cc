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
#include "runtime/graph/missing_ops.h"
#include "runtime/graph/names.h"
#include "runtime/graph/origin.h"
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
  return absl::StripPrefix(facts.node->shown_op(), kBrokenOp);
}

bool IsImported(const NodeFacts& facts) { return !facts.node->origin.name.empty(); }

const std::string& ModuleName(const NodeFacts& facts) {
  return AttrOrEmpty(*facts.node->message, kModuleAttr).s();
}

// Returns "FILE:LINE" for an ONNX node that has a stack trace, and otherwise "".
std::string SourceLine(const NodeFacts& facts, SourceLines& sources) {
  if (!IsImported(facts)) return "";
  const std::string source = sources.Explain(facts.node->shown_name(), "").source;
  return source.substr(0, source.find('\n'));
}

const google::protobuf::RepeatedPtrField<std::string>& InputNames(const NodeFacts& facts) {
  const proto::NodeDef& message = *facts.node->message;
  return IsImported(facts) ? AttrOrEmpty(message, kOriginInputsAttr).list().s() : message.input();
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
    // An ONNX node has an entry for each output, and only the first has the node's inputs.
    if (!IsImported(facts) || facts.node->message->attr().contains(kOriginInputsAttr)) ++count;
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
    for (const auto& [key, info] : signature.outputs) {
      rows.push_back({"output", key, TypeText(info.dtype, info.shape), info.name});
      if (!info.labels.empty())
        rows.push_back({"", "", "with the columns", absl::StrJoin(info.labels, ", ")});
    }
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
          if (entry.second.labels.empty()) return;
          json.Key("labels").Array(entry.second.labels,
                                   [&](const std::string& label) { json.String(label); });
        });
      }
    });
  }
}

void WriteNode(const NodeFacts& facts, SourceLines& sources, Json& json) {
  json.Key("name").String(facts.name);
  json.Key("op").String(OpOf(facts));
  if (!ModuleName(facts).empty()) json.Key("module").String(ModuleName(facts));
  if (const std::string line = SourceLine(facts, sources); !line.empty())
    json.Key("source").String(line);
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
    const auto add_row = [&](Rows& rows, std::vector<std::string> cells) {
      const std::string place = absl::StrCat(ModuleName(facts), " ", SourceLine(facts, sources));
      if (place != " ") cells.emplace_back(absl::StripAsciiWhitespace(place));
      rows.push_back(std::move(cells));
    };
    const std::string op(OpOf(facts));
    const char* const runs = facts.runs ? "runs" : "does not run";
    if (facts.is_unsupported)
      add_row(unsupported, {op, facts.name, facts.runs ? "needed" : "not needed"});
    if (facts.logs) add_row(logging, {op, facts.name, runs});
    if (!lists_nodes) continue;
    add_row(nodes, {facts.name, op, OutputsText(facts), facts.runs ? Amount(facts.flops) : runs,
                    facts.runs ? Amount(facts.bytes) : ""});
  }
  AppendSection("Unsupported ops", std::move(unsupported), "llll", text);
  AppendSection("Prints and asserts", std::move(logging), "llll", text);
  AppendSection("Ops", std::move(ops), "lrrr", text);
  if (lists_nodes) AppendSection("Nodes", std::move(nodes), "lllrrl", text);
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
    for (const NodeFacts& facts : found.nodes | std::views::filter(&NodeFacts::is_unsupported))
      unsupported.insert(OpOf(facts));
    json.Key("unsupported").Array(unsupported, write_text);
    json.Key("nodes").Array(found.nodes, [&](const NodeFacts& facts) {
      json.Object([&] { WriteNode(facts, sources, json); });
    });
  });
  return text + "\n";
}

absl::Status InspectionReport::Check() const {
  if (!problems.empty()) return absl::InvalidArgumentError(problems[0]);
  MissingOps missing;
  for (const NodeFacts& facts : found.nodes) {
    if (facts.is_unsupported && facts.runs) missing.emplace(OpOf(facts), facts.name);
  }
  return RefuseMissingOps(missing, *model.graph);
}

// Draws only the main graph. Nodes are identified by number, so that only labels need escaping.
std::string InspectionReport::ToDot() const {
  const auto escape = [](absl::string_view label) {
    return absl::StrReplaceAll(EscapeControls(label), {{"\\", "\\\\"}, {"\"", "\\\""}});
  };
  const std::span<const Node> nodes = model.graph->nodes();
  std::string text = "digraph {\n  node [shape=box];\n";
  for (const NodeFacts& facts : found.nodes) {
    // The nodes of functions lie elsewhere.
    if (std::less()(facts.node, nodes.data()) ||
        !std::less()(facts.node, nodes.data() + nodes.size()))
      continue;
    const ptrdiff_t id = facts.node - nodes.data();
    absl::StrAppend(&text, "  n", id, " [label=\"", escape(facts.name), "\\n", escape(OpOf(facts)),
                    " ", OutputsText(facts), "\"", facts.runs ? "" : " color=gray fontcolor=gray",
                    "];\n");
    for (const std::string& input : InputNames(facts)) {
      const absl::StatusOr<int> from = model.graph->FindNode(absl::StripPrefix(input, "^"));
      if (!from.ok()) continue;
      absl::StrAppend(&text, "  n", *from, " -> n", id,
                      input.starts_with('^') ? " [style=dashed]" : "", ";\n");
    }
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
      {"op", std::string(OpOf(*facts))},    {"inputs", absl::StrJoin(InputNames(*facts), ", ")},
      {"outputs", OutputsText(*facts)},     {"device", node.message->device()},
      {"runs", facts->runs ? "yes" : "no"}, {"FLOPs", Amount(facts->flops)},
      {"bytes", Amount(facts->bytes)}};
  const absl::StatusOr<Tensor> value = node.Attr<Tensor>("value");
  const size_t first_attr = rows.size();
  for (const auto& [attr, setting] : node.message->attr()) {
    // An imported node's attributes are those of the TensorFlow op that it became.
    if (!IsImported(*facts) && (attr != "value" || !value.ok()))
      rows.push_back({"attr " + attr, OneLineOfText(setting)});
  }
  std::sort(rows.begin() + static_cast<ptrdiff_t>(first_attr), rows.end());
  const Explanation where =
      sources.Explain(IsImported(*facts) ? node.shown_name() : absl::string_view(facts->name), "");
  std::string text = EscapeControls(facts->name + where.ToString(), "\n") + "\n";
  AppendTable(std::move(rows), "ll", text);
  if (!value.ok()) return text;
  AppendExactElements(*value, value->size() <= kMaxWhole ? -1 : kEdgeElements, text);
  return EscapeControls(text, "\n") + "\n";
}

}  // namespace graphtap
