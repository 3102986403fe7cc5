// One node of an ONNX model, as the code that translates its op sees it.
#pragma once

#include "graphtap/proto/onnx.pb.h"
#include "runtime/onnx/builder.h"

namespace graphtap::onnx {

// Declares what the translation of a node may ask of the importer.
class ImportContext {
 public:
  virtual ~ImportContext() = default;
  // This returns an empty vector of floats if the import fails.
  virtual Tensor ReadValue(const proto::onnx::Tensor& tensor) = 0;
  virtual Sym ReadTensor(const proto::onnx::Tensor& tensor) = 0;
  virtual Sym ReadTensor(const proto::onnx::SparseTensor& tensor) = 0;
  virtual Syms ImportSubgraph(const proto::onnx::Graph& graph, const Syms& inputs) = 0;
};

struct SourceNode {
  using Settings = std::map<std::string, std::variant<int64_t, float, std::string, Shape>>;

  // Both return an input. If it is left out, operator[] fails the import and Optional() returns a
  // null Sym.
  Sym operator[](size_t index) const;
  Sym Optional(size_t index) const { return index < inputs.size() ? inputs[index] : Sym(); }

  // Returns a list that older opsets give as an attribute, and newer ones as an input. The Sym is
  // null if the node has neither.
  Sym List(const std::string& name, size_t index) const;

  const proto::onnx::Attribute* Find(const std::string& name) const;
  const proto::onnx::Attribute& Required(const std::string& name) const;
  int64_t Int(const std::string& name, int64_t otherwise) const;
  float Float(const std::string& name, float otherwise) const;
  std::string String(const std::string& name, const std::string& otherwise) const;
  Shape Ints(const std::string& name, const Shape& otherwise = {}) const;

  // Both return an attribute as a vector, which is empty if the node lacks it. Values() takes a
  // list of integers, floats or strings, or a tensor, and reads the first of `names` that is there.
  Tensor Values(std::initializer_list<const char*> names) const;
  Sym Listed(std::initializer_list<const char*> names) const { return b.Const(Values(names)); }

  // Returns the type that an attribute gives by its number.
  ValueType Type(const std::string& name, const ValueType& otherwise) const;

  // Returns those of the attributes that the node has. `kinds` has a value of the type of each.
  Attrs PassOn(const Attrs& kinds) const;

  // Both translate one of ONNX's own ops, in its latest version. Apply() gives it only `settings`
  // for attributes, and Forward() this node's as well.
  Syms Apply(const std::string& op, Syms given, const Settings& settings = {},
             size_t count = 1) const;
  Syms Forward(const std::string& op, Syms given, const Settings& settings = {},
               size_t count = 1) const;

  // Applies one of the ops in kernels/onnx that work out sizes to the sizes of `x`.
  Syms Plan(const std::string& op, const Sym& x, Syms settings) const;

  // Returns the vector in the shape that lines it up with that axis of `x`.
  Sym Along(const Sym& vector, const Sym& x, int64_t axis) const;

  // Returns `part` with as many sizes of 1 after its own as make its first axis meet that axis of
  // `x`.
  Sym StartingAt(const Sym& part, const Sym& x, int64_t axis) const;

  // Applies an op that works on the last axis to `axis`. Its results have the rank of `x`.
  Syms OnLastAxis(const Sym& x, int64_t axis, const std::function<Syms(const Sym&)>& op) const;

  Sym Refuse(absl::string_view what) const;

  Builder& b;
  ImportContext& context;
  int64_t opset;  // This is the version of the node's domain.
  Syms inputs;
  size_t output_count;  // This counts the outputs up to the last that has a name.
  std::map<std::string, const proto::onnx::Attribute*> attributes;
};

}  // namespace graphtap::onnx
