#include <absl/container/flat_hash_set.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "graphtap/runtime/inspect.h"
#include "runtime/graph/graph_file.h"
#include "runtime/graph/names.h"
#include "runtime/load/model_file.h"

namespace graphtap {
namespace {

// Each wrong node costs a look at the whole graph.
constexpr int kMaxWrongNodes = 100;

constexpr const char* kCycle = "the graph has a cycle: '";

void AddStandIns(proto::GraphDef& message, std::vector<std::string>& problems) {
  absl::flat_hash_set<std::string> names;
  for (proto::NodeDef& node : *message.mutable_node()) {
    if (!names.contains(node.name())) {
      names.insert(node.name());
      continue;
    }
    problems.push_back("two nodes have the name '" + node.name() + "'");
    while (!names.insert(*node.mutable_name() += "_again").second) continue;
  }
  for (int id = 0, count = message.node_size(); id < count; ++id) {
    for (const std::string& input : message.node(id).input()) {
      const absl::string_view whole = absl::StripPrefix(input, "^");
      const std::string name(SplitTensorName(whole).first);
      if (names.contains(whole) || !names.insert(name).second) continue;
      problems.push_back(
          absl::StrCat("'", message.node(id).name(), "' needs '", name, "', which is missing"));
      proto::NodeDef& stand_in = *message.add_node();
      stand_in.set_name(name);
      stand_in.set_op(absl::StrCat(kBrokenOp, "NoOp"));
    }
  }
}

absl::StatusOr<proto::GraphDef> ReadMessage(const std::string& path,
                                            const std::vector<std::string>& tags) {
  ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Find(path));
  if (file.kind == ModelFile::Kind::kOnnx)
    return absl::UnimplementedError("an ONNX model must be whole");
  if (file.kind == ModelFile::Kind::kSavedModel) {
    ASSIGN_OR_RETURN(proto::MetaGraphDef graph, file.ReadMetaGraph(tags));
    return std::move(*graph.mutable_graph_def());
  }
  ASSIGN_OR_RETURN(const std::string contents, ReadGraphFile(file.path));
  proto::GraphDef message;
  RETURN_IF_ERROR(Within(path, ParseBinaryOrText(contents, /*is_subset=*/false, message)));
  if (message.node().empty()) return InvalidArgument(path, ": the file holds no GraphDef nodes");
  return message;
}

}  // namespace

absl::StatusOr<LoadedModel> LoadBrokenModel(const std::string& path,
                                            const std::vector<std::string>& tags,
                                            std::vector<std::string>& problems) {
  ASSIGN_OR_RETURN(proto::GraphDef message, ReadMessage(path, tags));
  AddStandIns(message, problems);
  for (int round = 0;; ++round) {
    const auto graph = Graph::Create(message, BuiltInRegistry());
    if (graph.ok()) return LoadedModel{*graph, std::make_unique<Session>(*graph)};
    const std::string error(graph.status().message());
    const auto wrong =
        std::ranges::find_if(*message.mutable_node(), [&](const proto::NodeDef& node) {
          return error.ends_with(
                     absl::StrCat("(at node '", node.name(), "', op ", node.op(), ")")) ||
                 error.starts_with(absl::StrCat(kCycle, node.name(), "'"));
        });
    if (round == kMaxWrongNodes || wrong == message.mutable_node()->end()) return graph.status();
    problems.push_back(error);
    if (error.starts_with(kCycle)) wrong->clear_input();
    if (!wrong->op().starts_with(kBrokenOp[0])) wrong->set_op(absl::StrCat(kBrokenOp, wrong->op()));
  }
}

}  // namespace graphtap
