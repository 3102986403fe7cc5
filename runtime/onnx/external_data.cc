#include "runtime/onnx/external_data.h"

#include <algorithm>
#include <filesystem>

#include "graphtap/base/file_system.h"

namespace graphtap::onnx {
namespace {

// Hugging Face's cache has a model in models--NAME/snapshots/REVISION, where each file is a link
// into models--NAME/blobs. Returns whether `path` is such a link, into its own model's blobs.
bool IsLinkToOwnBlob(const std::filesystem::path& path, const std::string& directory) {
  std::error_code error;
  if (!IsInside(path.parent_path(), directory)) return false;
  const std::filesystem::path blobs = std::filesystem::canonical(path, error).parent_path();
  const std::filesystem::path repository = blobs.parent_path();
  const std::filesystem::path within =
      std::filesystem::canonical(directory, error).lexically_relative(repository / "snapshots");
  return blobs.filename() == "blobs" && repository.filename().string().starts_with("models--") &&
         !within.empty() && *within.begin() != "..";
}

// Collects where each tensor's external data is, in subgraphs and functions too.
struct Locations {
  void Add(const proto::onnx::Tensor& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") all.insert(entry.value());
    }
  }

  void Add(const proto::onnx::SparseTensor& tensor) {
    Add(tensor.values());
    Add(tensor.indices());
  }

  void Add(const proto::onnx::Attribute& attribute) {
    Add(attribute.t());
    Add(attribute.sparse_tensor());
    if (attribute.has_g()) Add(attribute.g());
  }

  void Add(const proto::onnx::Node& node) { AddEach(node.attribute()); }

  void Add(const proto::onnx::Graph& graph) {
    AddEach(graph.initializer());
    AddEach(graph.sparse_initializer());
    AddEach(graph.node());
  }

  void Add(const proto::onnx::Function& function) {
    AddEach(function.defaults());
    AddEach(function.node());
  }

  template <typename Message>
  void AddEach(const google::protobuf::RepeatedPtrField<Message>& messages) {
    for (const Message& message : messages) Add(message);
  }

  std::set<std::string> all;
};

}  // namespace

absl::StatusOr<std::string> Locate(const std::string& location, const std::string& directory) {
  std::string path = JoinPath(directory, location);
  if (!location.starts_with('/') && path.find('\0') == std::string::npos &&
      (IsInside(path, directory) || IsLinkToOwnBlob(path, directory)))
    return path;
  std::error_code error;
  if (IsInside(std::filesystem::path(path).parent_path(), directory) &&
      std::filesystem::is_symlink(path, error) && !std::filesystem::exists(path, error))
    return absl::NotFoundError("its data, '" + location + "', is a link to a missing file");
  return absl::PermissionDeniedError("its data, '" + location +
                                     "', is outside the model's directory");
}

std::set<std::string> FindDataFiles(const proto::onnx::Model& model, const std::string& directory) {
  Locations locations;
  locations.Add(model.graph());
  locations.AddEach(model.functions());
  std::set<std::string> paths;
  for (const std::string& location : locations.all) {
    const absl::StatusOr<std::string> path = Locate(location, directory);
    if (path.ok() && LocalFileSystem().OpenForReading(*path).ok()) paths.insert(*path);
  }
  return paths;
}

}  // namespace graphtap::onnx
