#include "graphtap/runtime/saved_model.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/match.h>

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "runtime/graph/graph_file.h"
#include "runtime/graph/names.h"
#include "runtime/load/model_file.h"
#include "runtime/onnx/importer.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

bool Exists(const std::string& path) { return LocalFileSystem().Stat(path).ok(); }

absl::StatusOr<std::map<std::string, SignatureTensor>> ReadTensors(
    const google::protobuf::Map<std::string, proto::TensorInfo>& messages) {
  std::map<std::string, SignatureTensor> infos;
  for (const auto& [key, message] : messages) {
    ASSIGN_OR_RETURN(PartialShape shape,
                     Within("'" + key + "'", FromProto(message.tensor_shape())));
    infos[key] = {message.name(), DTypeFromProto(message.dtype()), std::move(shape)};
  }
  return infos;
}

// Gives placeholders the default values that signatures have for them.
class InputDefaults {
 public:
  explicit InputDefaults(proto::GraphDef& graph) : graph_(graph) {
    for (proto::NodeDef& node : *graph.mutable_node()) nodes_[node.name()] = &node;
  }

  // Returns false if the tensor cannot have that default, and so must always be fed: it is no
  // placeholder's, or it has another default from another signature.
  bool Set(const std::string& tensor, const proto::TensorProto& value) {
    const auto found = nodes_.find(SplitTensorName(tensor).first);
    if (found == nodes_.end() || !absl::StartsWith(found->second->op(), "Placeholder"))
      return false;
    proto::NodeDef& node = *found->second;
    const auto dtype = node.attr().find("dtype");
    if (dtype == node.attr().end() || dtype->second.type() != value.dtype()) return false;
    const auto [earlier, is_first] = values_.try_emplace(&node, &value);
    if (!is_first) return earlier->second->SerializeAsString() == value.SerializeAsString();

    proto::NodeDef& constant = *graph_.add_node();
    constant.set_name(node.name() + "/default");
    while (!nodes_.emplace(constant.name(), &constant).second) *constant.mutable_name() += "_";
    constant.set_op("Const");
    *(*constant.mutable_attr())["value"].mutable_tensor() = value;
    node.set_op("PlaceholderWithDefault");
    node.clear_input();
    node.add_input(constant.name());
    if (!node.attr().contains("shape"))
      (*node.mutable_attr())["shape"].mutable_shape()->set_unknown_rank(true);
    return true;
  }

 private:
  proto::GraphDef& graph_;
  absl::flat_hash_map<std::string, proto::NodeDef*> nodes_;
  std::map<const proto::NodeDef*, const proto::TensorProto*> values_;
};

class SavedModelLoader {
 public:
  SavedModelLoader(proto::MetaGraphDef& message, std::string directory,
                   std::map<std::string, std::string> asset_paths, const LoadOptions& options)
      : message_(message),
        directory_(std::move(directory)),
        asset_paths_(std::move(asset_paths)),
        options_(options) {}

  absl::StatusOr<LoadedModel> Load() {
    for (const auto& [key, signature] : message_.signature_def()) {
      if (absl::StartsWith(key, "__saved_model_")) continue;
      Signature& added = model_.signatures[key] = {signature.method_name()};
      ASSIGN_OR_RETURN(added.inputs,
                       Within("signature '" + key + "'", ReadTensors(signature.inputs())));
      ASSIGN_OR_RETURN(added.outputs,
                       Within("signature '" + key + "'", ReadTensors(signature.outputs())));
    }
    ApplyDefaults();
    ASSIGN_OR_RETURN(model_.graph,
                     Graph::Create(std::move(*message_.mutable_graph_def()), *options_.registry));
    SessionOptions session = options_.session;
    session.model_directory = directory_;
    model_.session = std::make_unique<Session>(model_.graph, std::move(session));
    RETURN_IF_ERROR(Within("restoring the variables", Restore()));
    if (const std::string init = FindInitOp(message_); !init.empty())
      RETURN_IF_ERROR(Within("the init op", RunOnce(init, asset_paths_)));
    return std::move(model_);
  }

 private:
  void ApplyDefaults() {
    InputDefaults defaults(*message_.mutable_graph_def());
    for (auto& [key, signature] : model_.signatures) {
      for (const auto& [input, value] : message_.signature_def().at(key).defaults()) {
        if (signature.inputs.contains(input) && defaults.Set(signature.inputs[input].name, value))
          signature.optional_inputs.insert(signature.inputs.extract(input));
      }
    }
  }

  absl::Status Restore() const {
    const proto::MetaGraphDef::SaverDef& saver = message_.saver_def();
    const std::string prefix = JoinPath(directory_, "variables/variables");
    if (saver.restore_op_name().empty()) return absl::OkStatus();
    // A model with no variables may have a saver all the same, and no checkpoint.
    const auto is_variable = [](const Node& node) { return absl::StartsWith(node.op, "Var"); };
    if (!Exists(prefix + ".index") && std::ranges::none_of(model_.graph->nodes(), is_variable))
      return absl::OkStatus();
    std::map<std::string, std::string> paths = asset_paths_;
    paths[saver.filename_tensor_name()] = prefix;
    return RunOnce(saver.restore_op_name(), paths);
  }

  absl::Status RunOnce(const std::string& target,
                       const std::map<std::string, std::string>& paths) const {
    StepSpec spec{.targets = {target}};
    std::vector<Tensor> feeds;
    for (const auto& [tensor, path] : paths) {
      spec.feeds.push_back(tensor);
      feeds.push_back(Tensor::Scalar(path));
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<Plan> plan, model_.session->Prepare(spec));
    return plan->RunWith(feeds, options_.run).status();
  }

  proto::MetaGraphDef& message_;
  const std::string directory_;
  const std::map<std::string, std::string> asset_paths_;
  const LoadOptions& options_;
  LoadedModel model_;
};

}  // namespace

absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const LoadOptions& options) try {
  ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Find(path));
  if (file.kind == ModelFile::Kind::kSavedModel) {
    ASSIGN_OR_RETURN(proto::MetaGraphDef graph, file.ReadMetaGraph(options.tags));
    ASSIGN_OR_RETURN(const auto assets, file.FindAssets(graph));
    return Within(file.path, SavedModelLoader(graph, file.directory(), assets, options).Load());
  }
  if (!options.tags.empty()) return InvalidArgument(path, ": only a SavedModel has tags");
  LoadedModel model;
  if (file.kind == ModelFile::Kind::kOnnx) {
    ASSIGN_OR_RETURN(std::string contents, ReadGraphFile(file.path));
    ASSIGN_OR_RETURN(model,
                     Within(file.path, onnx::Import(std::move(contents), file.directory(),
                                                    *options.registry, options.session.device)));
  } else {
    ASSIGN_OR_RETURN(model.graph, Graph::Load(file.path, *options.registry));
  }
  model.session = std::make_unique<Session>(model.graph, options.session);
  return model;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError(path + ": out of memory for the model");
}

}  // namespace graphtap
