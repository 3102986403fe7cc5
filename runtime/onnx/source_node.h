// One node of an ONNX model, as the code that translates its op sees it.
#pragma once

#include "graphtap/proto/onnx.pb.h"
#include "runtime/onnx/builder.h"

namespace graphtap::onnx {

// Declares what the translation of a node may ask of the importer.
class ImportContext {
 public:
  virtual ~ImportContext() = default;
  virtual Sym ReadTensor(const proto::onnx::Tensor& tensor) = 0;
  virtual Sym ReadTensor(const proto::onnx::SparseTensor& tensor) = 0;
  virtual Syms ImportSubgraph(const proto::onnx::Graph& graph, const Syms& inputs) = 0;
};

struct SourceNode {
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
  int64_t opset;
  Syms inputs;
  size_t output_count;  // This counts the outputs up to the last that has a name.
  std::map<std::string, const proto::onnx::Attribute*> attributes;
};

// Says what an op does to numbers, which decides the precision that it runs in; see precision.h.
enum class OpKind : uint8_t {
  kArithmetic,
  kAccumulates,    // Its inner values would overflow or lose their digits in short floats.
  kMovesElements,  // It only copies elements.
  kNeedsDType,     // Its result depends on the dtype that it is given, or on no value of it.
};

// Holds a translation for each ONNX op.
class OpTable {
 public:
  using Translator = std::function<Syms(const SourceNode&)>;
  using SingleTranslator = std::function<Sym(const SourceNode&)>;

  struct Entry {
    OpKind kind;
    Translator translate;
  };

  // Add() is for an op with one output, and AddMany() for one with several.
  void Add(const std::string& op, OpKind kind, SingleTranslator translate);
  void Add(const std::string& op, SingleTranslator translate) {
    Add(op, OpKind::kArithmetic, std::move(translate));
  }
  void AddMany(const std::string& op, OpKind kind, Translator translate) {
    ops_[op] = {kind, std::move(translate)};
  }
  void AddMany(const std::string& op, Translator translate) {
    AddMany(op, OpKind::kArithmetic, std::move(translate));
  }

  const std::map<std::string, Entry>& ops() const { return ops_; }

 private:
  std::map<std::string, Entry> ops_;
};

const OpTable& AllOps();

void AddControlOps(OpTable& table);
void AddIndexOps(OpTable& table);
void AddLayerOps(OpTable& table);
void AddMathOps(OpTable& table);
void AddRecurrentOps(OpTable& table);
void AddShapeOps(OpTable& table);
void AddWindowOps(OpTable& table);

// Returns the length of a list with at most one number for each axis, or -1 if only a step can
// tell.
int Length(const Sym& vector);

// Pads `x`, or cuts it where an amount is negative. `amounts` has those before each of `axes`, then
// those after.
Sym PadOrCut(const SourceNode& node, const Sym& x, const Sym& amounts, const Sym& axes,
             const std::function<Sym(const Sym& x, const Sym& paddings)>& pad);

// These collect what a loop gives in each iteration.
Sym NewList(Builder& b, DType dtype);
Sym StackList(const Sym& list, DType dtype, const PartialShape& element = {});

}  // namespace graphtap::onnx
