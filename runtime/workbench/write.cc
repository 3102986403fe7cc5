#include <filesystem>

#include <absl/strings/match.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "runtime/load/model_file.h"
#include "runtime/plan/subgraph.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

using Collection = proto::MetaGraphDef::CollectionDef;

// Returns the graph without the attributes that TensorFlow's ops lack.
proto::GraphDef ForTensorFlow(const Graph& graph) {
  proto::GraphDef message = graph.message();
  for (proto::NodeDef& node : *message.mutable_node()) {
    if (node.op() != "_FusedMatMul") continue;
    for (const char* const name : {"TArgs", "grad_a", "grad_b"}) node.mutable_attr()->erase(name);
  }
  return message;
}

// The same message always gives the same bytes.
absl::Status WriteMessage(const google::protobuf::Message& message, const std::string& path) {
  if (message.ByteSizeLong() > INT32_MAX)
    return InvalidArgument(path, ": a graph cannot exceed 2 GiB");
  std::string bytes;
  bool is_encoded = false;
  if (absl::EndsWithIgnoreCase(path, ".pbtxt")) {
    is_encoded = google::protobuf::TextFormat::PrintToString(message, &bytes);
  } else {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    is_encoded = message.SerializeToCodedStream(&coded);
  }
  if (!is_encoded) return absl::InternalError(path + ": protobuf could not encode the graph");
  return ReplaceFile(LocalFileSystem(), path, bytes);
}

// Returns the fields that name tensors.
std::vector<std::string*> NamesIn(proto::VariableDef& variable) {
  std::vector<std::string*> names = {
      variable.mutable_variable_name(), variable.mutable_initializer_name(),
      variable.mutable_snapshot_name(), variable.mutable_initial_value_name()};
  std::erase_if(names, [](const std::string* name) { return name->empty(); });
  return names;
}

bool ListsVariables(const std::string& key) { return absl::EndsWith(key, "variables"); }

// Renames a node or a tensor in place, and returns whether it is still in the graph.
bool Follow(const NameMap& names, std::string& name) {
  name = MapName(names, name);
  return !name.empty();
}

template <typename Item>
void KeepIf(google::protobuf::RepeatedPtrField<Item>& items, const auto& keeps) {
  google::protobuf::RepeatedPtrField<Item> kept;
  for (Item& item : items) {
    if (keeps(item)) *kept.Add() = std::move(item);
  }
  items.Swap(&kept);
}

// Returns whether anything is left. Other lists of bytes, such as what TensorFlow 1 keeps of loops
// for their gradients, name nodes in ways of their own, and go.
bool MapCollection(const NameMap& names, const std::string& key, Collection& collection) {
  const auto follow = [&](std::string& name) { return Follow(names, name); };
  const auto follow_variable = [&](std::string& bytes) {
    proto::VariableDef variable;
    if (!variable.ParseFromString(bytes) ||
        !std::ranges::all_of(NamesIn(variable), [&](std::string* name) { return follow(*name); }))
      return false;
    return variable.SerializeToString(&bytes);
  };
  const auto follow_asset = [&](Collection::Any& packed) {
    proto::AssetFileDef asset;
    return asset.ParseFromString(packed.value()) &&
           follow(*asset.mutable_tensor_info()->mutable_name()) &&
           asset.SerializeToString(packed.mutable_value());
  };
  if (collection.has_node_list()) {
    KeepIf(*collection.mutable_node_list()->mutable_value(), follow);
    return !collection.node_list().value().empty();
  }
  if (key == "saved_model_assets") {
    KeepIf(*collection.mutable_any_list()->mutable_value(), follow_asset);
    return !collection.any_list().value().empty();
  }
  if (!collection.has_bytes_list()) return true;
  if (!ListsVariables(key)) return false;
  KeepIf(*collection.mutable_bytes_list()->mutable_value(), follow_variable);
  return !collection.bytes_list().value().empty();
}

// Keeps the signature's outputs that are left, and requires all the inputs that are left. Where the
// graph was cut, the signature needs new inputs, which only `predict` can take.
bool MapSignature(const Transformed& made, proto::SignatureDef& signature) {
  StepSpec step;
  for (auto* const side : {signature.mutable_inputs(), signature.mutable_outputs()}) {
    for (auto at = side->begin(); at != side->end();)
      at = Follow(made.names, *at->second.mutable_name()) ? std::next(at) : side->erase(at);
  }
  auto& defaults = *signature.mutable_defaults();
  for (auto at = defaults.begin(); at != defaults.end();)
    at = signature.inputs().contains(at->first) ? std::next(at) : defaults.erase(at);
  for (const auto& [key, input] : signature.inputs()) step.feeds.push_back(input.name());
  for (const auto& [key, output] : signature.outputs()) step.fetches.push_back(output.name());
  const absl::StatusOr<Subgraph> part = ResolveStep(made.graph, step);
  const std::vector<bool> needed = part.ok() ? FindNeeded(*part) : std::vector<bool>();
  for (int id = 0; id < std::ssize(needed); ++id) {
    const Node& node = made.graph->nodes()[id];
    if (!needed[id] || node.op != "Placeholder" ||
        std::ranges::count(part->parameters, TensorId{id}) > 0)
      continue;
    if (!absl::EndsWith(signature.method_name(), "/predict")) return false;
    proto::TensorInfo& input = (*signature.mutable_inputs())[std::string(node.name)];
    input.set_name(absl::StrCat(node.name, ":0"));
    input.set_dtype(node.message->attr().at("dtype").type());
    *input.mutable_tensor_shape() = node.message->attr().at("shape").shape();
  }
  return !signature.outputs().empty();
}

absl::Status CopyTree(const std::string& from, const std::string& to) {
  std::error_code error;
  if (std::filesystem::exists(from, error))
    std::filesystem::copy(from, to, std::filesystem::copy_options::recursive, error);
  return error ? absl::UnavailableError(
                     absl::StrCat("cannot copy ", from, " to ", to, ": ", error.message()))
               : absl::OkStatus();
}

}  // namespace

absl::Status WriteGraph(const Graph& graph, const std::string& path) {
  return WriteMessage(ForTensorFlow(graph), path);
}

absl::StatusOr<Upkeep> FindUpkeep(const std::string& model_path,
                                  const std::vector<std::string>& tags) {
  ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Find(model_path));
  if (file.kind != ModelFile::Kind::kSavedModel) return Upkeep();
  ASSIGN_OR_RETURN(const proto::MetaGraphDef meta, file.ReadMetaGraph(tags));
  Upkeep upkeep{{FindInitOp(meta)},
                {meta.saver_def().restore_op_name(), meta.saver_def().save_tensor_name()}};
  for (const auto& [key, collection] :
       std::map(meta.collection_def().begin(), meta.collection_def().end())) {
    for (const std::string& bytes : collection.bytes_list().value()) {
      proto::VariableDef variable;
      if (!ListsVariables(key) || !variable.ParseFromString(bytes)) continue;
      for (const std::string* const name : NamesIn(variable)) upkeep.saver.push_back(*name);
    }
  }
  ASSIGN_OR_RETURN(const auto assets, file.FindAssets(meta));
  for (const auto& [tensor, path] : assets)
    upkeep.assets.emplace(SplitTensorName(tensor).first, std::filesystem::absolute(path));
  std::erase(upkeep.init, "");
  std::erase(upkeep.saver, "");
  return upkeep;
}

absl::StatusOr<std::set<std::string>> WriteSavedModel(const Transformed& made,
                                                      const std::string& source,
                                                      const std::vector<std::string>& tags,
                                                      const std::string& directory) {
  ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Find(source));
  if (file.kind != ModelFile::Kind::kSavedModel)
    return InvalidArgument(source, " is no SavedModel; write a .pb file");
  proto::SavedModel model;
  model.set_saved_model_schema_version(1);
  proto::MetaGraphDef& meta = *model.add_meta_graphs();
  ASSIGN_OR_RETURN(meta, file.ReadMetaGraph(tags));
  // The unknown fields, such as the Python objects, name functions that may have changed.
  proto::MetaGraphDef::GetReflection()->MutableUnknownFields(&meta)->Clear();
  meta.mutable_meta_info_def()->DiscardUnknownFields();
  *meta.mutable_graph_def() = ForTensorFlow(*made.graph);
  const NameMap& names = made.names;
  auto& collections = *meta.mutable_collection_def();
  for (auto at = collections.begin(); at != collections.end();)
    at = MapCollection(names, at->first, at->second) ? std::next(at) : collections.erase(at);
  auto& signatures = *meta.mutable_signature_def();
  std::set<std::string> lost;
  for (auto& [key, signature] : signatures) {
    if (!MapSignature(made, signature)) lost.insert(key);
  }
  for (const std::string& key : lost) signatures.erase(key);
  KeepIf(*meta.mutable_asset_file_def(), [&](proto::AssetFileDef& asset) {
    return Follow(names, *asset.mutable_tensor_info()->mutable_name());
  });
  proto::MetaGraphDef::SaverDef& saver = *meta.mutable_saver_def();
  if (Follow(names, *saver.mutable_restore_op_name()) &&
      Follow(names, *saver.mutable_filename_tensor_name())) {
    Follow(names, *saver.mutable_save_tensor_name());
    RETURN_IF_ERROR(
        CopyTree(JoinPath(file.directory(), "variables"), JoinPath(directory, "variables")));
  } else {
    meta.clear_saver_def();
  }
  RETURN_IF_ERROR(CopyTree(JoinPath(file.directory(), "assets"), JoinPath(directory, "assets")));
  RETURN_IF_ERROR(WriteMessage(model, JoinPath(directory, "saved_model.pb")));
  return lost;
}

}  // namespace graphtap
