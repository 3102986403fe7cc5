#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "graphtap/runtime/session.h"

namespace graphtap {

struct SignatureTensor {
  std::string name;  // "node:N". Empty for a sparse or ragged tensor, which has several.
  DType dtype = DType::kInvalid;
  PartialShape shape;
  // An ONNX output that has a map for each row is a matrix, and these are the keys of its columns.
  std::vector<std::string> labels;
};

// One way to call a model. The keys are the names that its callers know.
struct Signature {
  std::string method;  // Such as "tensorflow/serving/predict".
  std::map<std::string, SignatureTensor> inputs;
  std::map<std::string, SignatureTensor> outputs;

  // The inputs that a caller may leave out, which are not among `inputs`: an ONNX initializer that
  // is also a graph input, or a TensorFlow input with a default. A plan that does not feed one uses
  // the stored value as a constant, so prepare a plan for each set of them that callers give.
  std::map<std::string, SignatureTensor> optional_inputs;
};

struct LoadOptions {
  // Picks one of a SavedModel's graphs. With none, it is the only one, or the one for serving.
  std::vector<std::string> tags;
  SessionOptions session;
  RunOptions run;  // These options are for the steps that restore and initialise.
  const Registry* registry = &BuiltInRegistry();
};

struct LoadedModel {
  std::shared_ptr<const Graph> graph;
  std::unique_ptr<Session> session;
  std::map<std::string, Signature> signatures;  // A GraphDef has none, and an ONNX model one.
  std::set<std::string> data_files;             // These files held an ONNX model's external data.
};

// Opens a GraphDef, a SavedModel or an ONNX model. A SavedModel's variables are restored and its
// init op is run.
absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const LoadOptions& options = {});

}  // namespace graphtap
