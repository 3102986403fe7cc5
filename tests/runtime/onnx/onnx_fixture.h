// Builds small ONNX models from text. tests/oracle holds every op against ONNX Runtime. The values
// in these tests are worked out by hand, or are the examples in ONNX's specification.
#pragma once

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <google/protobuf/text_format.h>

#include "base/status.h"
#include "graphtap/proto/onnx.pb.h"
#include "runtime/onnx/importer.h"
#include "tests/runtime/random_tensors.h"
#include "tests/support/logs.h"

namespace graphtap {

inline std::string Each(const char* field, absl::string_view names) {
  std::string text;
  for (const absl::string_view name : absl::StrSplit(names, ' ', absl::SkipEmpty()))
    absl::StrAppend(&text, field, ": '", name == "-" ? "" : absl::CEscape(name), "' ");
  return text;
}

// Names are separated by spaces, and "-" is one that is left out. The op may be DOMAIN.OP.
inline std::string OnnxNode(const std::string& op, absl::string_view inputs,
                            absl::string_view outputs,
                            const std::map<std::string, std::string>& attrs = {}) {
  const size_t dot = op.rfind('.');
  std::string text = absl::StrCat(
      "node { domain: '", dot == std::string::npos ? "" : op.substr(0, dot), "' op_type: '",
      op.substr(dot + 1), "' ", Each("input", inputs), Each("output", outputs));
  for (const auto& [name, value] : attrs)
    absl::StrAppend(&text, "attribute { name: '", name, "' ", value, " } ");
  return text + "} ";
}

class OnnxTest : public testing::Test {
 protected:
  void Add(const std::string& text) {
    ASSERT_TRUE(google::protobuf::TextFormat::MergeFromString(text, model.mutable_graph()));
  }

  void Weights(const std::string& name, const Tensor& value) {
    proto::onnx::Tensor& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(value.dtype() == DType::kFloat ? 1 : 7);
    tensor.mutable_dims()->Add(value.shape().begin(), value.shape().end());
    tensor.set_raw_data(value.data(), value.bytes().size());
  }

  void Numbers(const std::string& name, std::initializer_list<int64_t> values) {
    Weights(name, Tensor::Of<int64_t>({std::ssize(values)}, values));
  }

  // It has the input "a" and the output "b".
  void Function(const std::string& name, const std::string& text) {
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
        absl::StrCat("name: '", name, "' input: 'a' output: 'b' ", text), model.add_functions()));
  }

  absl::StatusOr<LoadedModel> Load() {
    return onnx::Import(model.SerializeAsString(), dir / "model", BuiltInRegistry(), device);
  }

  absl::StatusOr<std::shared_ptr<const Graph>> Import() {
    ASSIGN_OR_RETURN(const LoadedModel loaded, Load());
    return loaded.graph;
  }

  absl::StatusOr<Tensor> Fetch(const std::string& name, const Tensor& x,
                               const RunOptions& run = {}) {
    ASSIGN_OR_RETURN(const auto graph, Import());
    ASSIGN_OR_RETURN(const auto plan, Session(graph, options).Prepare({{"x"}, {name}}));
    ASSIGN_OR_RETURN(const std::vector<Tensor> results, plan->RunWith({&x, 1}, run));
    return results[0];
  }

  std::string Run(const std::string& name, const Tensor& x) {
    const absl::StatusOr<Tensor> result = Fetch(name, x);
    return result.ok() ? Show(*result) : result.status().ToString();
  }

  // Adds a node that makes a tensor of a new name from x, and gives that.
  std::string Apply(const std::string& op, const std::string& inputs, const Tensor& x,
                    const std::map<std::string, std::string>& attrs = {}) {
    const std::string name = absl::StrCat("/y::", model.graph().node_size());
    Add(OnnxNode(op, inputs, name, attrs));
    return Run(name, x);
  }

  void SetInputType(const std::string& type) {
    model.mutable_graph()->clear_input();
    Add("input { name: 'x' type { " + type + " } }");
  }

  void SetUp() override {
    model.add_opset_import()->set_version(19);
    Add("input { name: 'x' type { tensor_type { elem_type: 1 } } }");
  }

  proto::onnx::Model model;
  Device device = Device::kCpu;  // For the importer. The graph runs on the CPU.
  SessionOptions options;
  TempDir dir;
};

}  // namespace graphtap
