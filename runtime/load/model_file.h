// Finds out what kind of model a path holds.
#pragma once

#include "graphtap/proto/saved_model.pb.h"
#include "graphtap/runtime/saved_model.h"

namespace graphtap {

struct ModelFile {
  enum class Kind : uint8_t { kGraphDef, kSavedModel, kOnnx };

  // `path` is the file, or a directory that holds a SavedModel, one .onnx file, or a model under
  // one of Triton's names.
  static absl::StatusOr<ModelFile> Find(const std::string& path);

  // Reads the graph of a SavedModel that has those tags.
  absl::StatusOr<proto::MetaGraphDef> ReadMetaGraph(const std::vector<std::string>& tags) const;

  // Returns the path of each of that graph's assets, by the tensor that takes it.
  absl::StatusOr<std::map<std::string, std::string>> FindAssets(
      const proto::MetaGraphDef& graph) const;

  std::string directory() const;

  Kind kind = Kind::kGraphDef;
  std::string path;
};

// Returns the node that fills a SavedModel's tables. Returns an empty value if there is none.
std::string FindInitOp(const proto::MetaGraphDef& graph);

}  // namespace graphtap
