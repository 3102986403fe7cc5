#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "cli/commands.h"
#include "cli/models/graph/graph_flags.h"
#include "cli/models/graph/inspection_report.h"
#include "cli/models/model_path.h"
#include "graphtap/proto/graph.pb.h"
#include "graphtap/writer/run_writer.h"
#include "program/streams.h"
#include "runtime/graph/attr_value.h"
#include "runtime/load/model_file.h"
#include "runtime/workbench/probe.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

// Records the graph in a run. Of a large constant, it keeps only the type and the shape.
absl::Status WriteForTensorBoard(const Graph& graph, const std::string& directory) {
  constexpr size_t kMaxAttrBytes = 1024;
  proto::GraphDef message = graph.message();
  for (proto::NodeDef& node : *message.mutable_node()) {
    node.set_op(std::string(absl::StripPrefix(node.op(), kBrokenOp)));
    for (auto& [name, value] : *node.mutable_attr()) {
      if (!value.has_tensor() || value.ByteSizeLong() <= kMaxAttrBytes) continue;
      proto::TensorProto outline;
      outline.set_dtype(value.tensor().dtype());
      *outline.mutable_tensor_shape() = value.tensor().tensor_shape();
      *value.mutable_tensor() = std::move(outline);
    }
  }
  ASSIGN_OR_RETURN(const auto run, RunWriter::Open(directory));
  RETURN_IF_ERROR(run->WriteGraph(message.SerializeAsString()));
  return run->Close();
}

// Reads sizes such as "1,128", "1x128" or "[1, 128]".
absl::StatusOr<Shape> ParseSizes(const std::string& text) {
  Shape sizes;
  for (const absl::string_view size :
       absl::StrSplit(text, absl::ByAnyChar(",xX[]() "), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(size, &sizes.emplace_back()) || sizes.back() < 0)
      return InvalidArgument("must be sizes such as 1,128, not '", text, "'");
  }
  return sizes;
}

// Makes an input declare that shape.
absl::Status SetInputShape(const Graph& graph, const std::string& name, const std::string& sizes,
                           proto::GraphDef& message) {
  ASSIGN_OR_RETURN(const Shape shape, ParseSizes(sizes));
  ASSIGN_OR_RETURN(const int id, graph.FindNode(name));
  const Node& node = graph.nodes()[id];
  if (node.op != "Placeholder")
    return InvalidArgument("'", name, "' is not an input that must be fed");
  if (const PartialShape declared = DeclaredShape(node, 0); !declared.Admits(shape))
    return InvalidArgument("'", name, "' is ", declared.ToString(), ", so it cannot be ",
                           ShapeText(shape));
  (*message.mutable_node(id)->mutable_attr())["shape"] = EncodeAttr(PartialShape{shape});
  return absl::OkStatus();
}

class InspectGraph final : public Command {
 public:
  Help Describe() const override {
    return {"graph inspect",
            "Show a model's inputs, outputs, ops, shapes and costs, even if it is broken.",
            "graphtap graph inspect saved_model\n"
            "graphtap graph inspect model.onnx --nodes\n"
            "graphtap graph inspect model.onnx --shape input_ids=1,128 --check\n"
            "graphtap graph inspect model.pb --node dense/kernel\n"
            "graphtap graph inspect model.pb --format dot | dot -Tsvg > model.svg"};
  }

  void Declare(Flags& flags) override {
    source_.DeclareStep(flags);
    flags.Option("--shape", "INPUT=SIZES", shapes_,
                 "Work out shapes and costs for this input shape");
    flags.Switch("--check", checks_, "Fail if the model is broken, or the step needs a missing op");
    flags.Switch("--nodes", lists_nodes_, "List every node, with its shapes and costs");
    flags.Option("--node", "NAME", node_, "Show only this node, and a constant's values");
    flags.Choice("--format", format_, {"text", "json", "dot"},
                 "For people, programs or Graphviz (text)");
    flags.Exclude("--node", "--format");
    flags.Option("--logdir", "DIR", logdir_, "Also record the graph in this run, for TensorBoard");
  }

  absl::Status Run() override {
    source_.path = ResolveModelPath(source_.path);
    std::vector<std::string> problems;
    absl::StatusOr<LoadedModel> model = source_.Load();
    if (!model.ok()) {
      const absl::Status refusal = model.status();
      model = LoadBrokenModel(source_.path, source_.tags, problems);
      if (!model.ok()) return refusal;
      if (problems.empty()) problems.emplace_back(refusal.message());
    }
    ASSIGN_OR_RETURN(StepSpec step, source_.Step(*model));
    ASSIGN_OR_RETURN(model->graph, OpenCalls(model->graph, step));
    if (!step.feeds.empty()) {
      ASSIGN_OR_RETURN(const Transformed part, Extract(model->graph, step));
      model->graph = part.graph;
    }
    RETURN_IF_ERROR(Within("--shape", SetShapes(*model)));
    ASSIGN_OR_RETURN(Inspection found, Inspect(*model, step));
    if (!logdir_.empty()) RETURN_IF_ERROR(WriteForTensorBoard(*model->graph, logdir_));
    ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Find(source_.path));
    SourceLines sources(file.path, model->graph);
    const InspectionReport report{*model, sources, std::move(found), std::move(problems)};
    RETURN_IF_ERROR(Show(report));
    return checks_ ? report.Check() : absl::OkStatus();
  }

 private:
  absl::Status SetShapes(LoadedModel& model) const {
    if (shapes_.empty()) return absl::OkStatus();
    proto::GraphDef message = model.graph->message();
    for (const auto& [name, sizes] : shapes_)
      RETURN_IF_ERROR(
          SetInputShape(*model.graph, source_.InputTensor(model, name), sizes, message));
    ASSIGN_OR_RETURN(model.graph, Graph::Create(std::move(message), model.graph->registry()));
    return absl::OkStatus();
  }

  absl::Status Show(const InspectionReport& report) const {
    if (!node_.empty()) {
      ASSIGN_OR_RETURN(const std::string text, report.DescribeNode(node_));
      return WriteOutput(text);
    }
    if (format_ == "dot") return WriteOutput(report.ToDot());
    return WriteOutput(format_ == "json" ? report.ToJson() : report.ToText(lists_nodes_));
  }

  GraphFlags source_;
  Flags::Pairs shapes_;
  bool checks_ = false;
  bool lists_nodes_ = false;
  std::string node_;
  std::string format_;
  std::string logdir_;
};

}  // namespace

std::unique_ptr<Command> GraphInspectCommand() { return std::make_unique<InspectGraph>(); }

}  // namespace graphtap
