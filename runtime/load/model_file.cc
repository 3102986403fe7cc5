#include "runtime/load/model_file.h"

#include <filesystem>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "proto/foreign_file.h"
#include "runtime/graph/graph_file.h"

namespace graphtap {
namespace {

bool IsOnnx(const std::string& name) { return absl::EndsWithIgnoreCase(name, ".onnx"); }

// Fails if the file is of a format that only looks like a model. A file that cannot be opened is
// reported when it is read.
absl::Status CheckStart(const std::string& path) {
  const auto file = LocalFileSystem().OpenForReading(path);
  if (!file.ok()) return absl::OkStatus();
  std::array<char, kForeignFileHeadBytes> head;
  const size_t size = (*file)->Read(0, head).value_or(0);
  return RefuseForeignFile(path, {head.data(), size}, Expected::kModel);
}

absl::StatusOr<ModelFile> FindInDirectory(const std::string& path) {
  for (const char* const name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (LocalFileSystem().Stat(JoinPath(path, name)).ok())
      return ModelFile{ModelFile::Kind::kSavedModel, JoinPath(path, name)};
  }
  ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> all, LocalFileSystem().List(path));
  // A version in a Triton model repository has one of these. The first two may be directories.
  for (const char* const name : {"model.savedmodel", "model.onnx", "model.graphdef"}) {
    if (std::ranges::find(all, name, &DirectoryEntry::name) != all.end())
      return ModelFile::Find(JoinPath(path, name));
  }
  std::vector<DirectoryEntry> entries = all;
  std::erase_if(entries, [](const DirectoryEntry& entry) {
    return !IsOnnx(entry.name) || entry.name[0] == '.';
  });
  if (entries.size() == 1)
    return ModelFile{ModelFile::Kind::kOnnx, JoinPath(path, entries[0].name)};
  const std::string error = path + ": the directory has no saved_model.pb, and ";
  if (!entries.empty()) return absl::NotFoundError(error + "several .onnx files");
  for (const DirectoryEntry& entry : all) {
    if (entry.is_directory) continue;
    const absl::Status foreign = CheckStart(JoinPath(path, entry.name));
    if (!foreign.ok())
      return absl::NotFoundError(absl::StrCat(error, "no .onnx file. ", foreign.message()));
  }
  return absl::NotFoundError(error + "no .onnx file");
}

absl::StatusOr<proto::MetaGraphDef*> ChooseGraph(proto::SavedModel& model,
                                                 const std::vector<std::string>& tags) {
  if (model.meta_graphs().empty()) return InvalidArgument("the SavedModel holds no graph");
  if (tags.empty() && model.meta_graphs_size() == 1) return model.mutable_meta_graphs(0);
  const std::set<std::string> wanted =
      tags.empty() ? std::set<std::string>{"serve"} : std::set(tags.begin(), tags.end());
  std::vector<std::string> known;
  std::vector<proto::MetaGraphDef*> for_serving;
  for (proto::MetaGraphDef& graph : *model.mutable_meta_graphs()) {
    const std::set own(graph.meta_info_def().tags().begin(), graph.meta_info_def().tags().end());
    if (own == wanted) return &graph;
    if (own.contains("serve")) for_serving.push_back(&graph);
    known.push_back(absl::StrJoin(own, ","));
  }
  if (tags.empty() && for_serving.size() == 1) return for_serving[0];
  return absl::NotFoundError(absl::StrCat("no graph has the tags '", absl::StrJoin(wanted, ","),
                                          "'; there are '", absl::StrJoin(known, "', '"), "'"));
}

}  // namespace

absl::StatusOr<ModelFile> ModelFile::Find(const std::string& path) {
  ASSIGN_OR_RETURN(const FileInfo info, LocalFileSystem().Stat(path));
  if (info.is_directory) return FindInDirectory(path);
  const std::string name = std::filesystem::path(path).filename();
  if (name == "saved_model.pb" || name == "saved_model.pbtxt")
    return ModelFile{Kind::kSavedModel, path};
  // A checkpoint can be far larger than any graph, so this does not wait until the file is read.
  RETURN_IF_ERROR(CheckStart(path));
  return ModelFile{IsOnnx(name) ? Kind::kOnnx : Kind::kGraphDef, path};
}

absl::StatusOr<std::map<std::string, std::string>> ModelFile::FindAssets(
    const proto::MetaGraphDef& graph) const {
  std::vector assets(graph.asset_file_def().begin(), graph.asset_file_def().end());
  if (graph.collection_def().contains("saved_model_assets")) {
    for (const auto& packed : graph.collection_def().at("saved_model_assets").any_list().value()) {
      if (!assets.emplace_back().ParseFromString(packed.value()))
        return InvalidArgument(path, ": an asset's entry is damaged");
    }
  }
  std::map<std::string, std::string> paths;
  for (const proto::AssetFileDef& asset : assets)
    paths[asset.tensor_info().name()] = JoinPath(JoinPath(directory(), "assets"), asset.filename());
  return paths;
}

std::string ModelFile::directory() const { return std::filesystem::absolute(path).parent_path(); }

absl::StatusOr<proto::MetaGraphDef> ModelFile::ReadMetaGraph(
    const std::vector<std::string>& tags) const {
  ASSIGN_OR_RETURN(const std::string contents, ReadGraphFile(path));
  proto::SavedModel message;
  RETURN_IF_ERROR(Within(path, ParseBinaryOrText(contents, /*is_subset=*/true, message)));
  ASSIGN_OR_RETURN(proto::MetaGraphDef* const graph, Within(path, ChooseGraph(message, tags)));
  return std::move(*graph);
}

// TensorFlow has named the init op in three ways over the years.
std::string FindInitOp(const proto::MetaGraphDef& graph) {
  constexpr const char* kInitSignature = "__saved_model_init_op";
  if (graph.signature_def().contains(kInitSignature)) {
    const auto& outputs = graph.signature_def().at(kInitSignature).outputs();
    if (outputs.contains(kInitSignature)) return outputs.at(kInitSignature).name();
  }
  for (const char* const key : {"saved_model_main_op", "legacy_init_op"}) {
    const auto found = graph.collection_def().find(key);
    if (found != graph.collection_def().end() && !found->second.node_list().value().empty())
      return found->second.node_list().value(0);
  }
  return "";
}

}  // namespace graphtap
