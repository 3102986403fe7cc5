// Makes a graph out of expressions, with each node's dtypes known as it is added.
#pragma once

#include <deque>
#include <functional>

#include <absl/container/flat_hash_set.h>

#include "graphtap/proto/graph.pb.h"
#include "graphtap/runtime/graph.h"
#include "runtime/onnx/provenance.h"
#include "runtime/onnx/value_type.h"

namespace graphtap::onnx {

class Builder;
using Attrs = std::map<std::string, AttrValue>;

// A tensor of the graph that is being made.
struct Sym {
  explicit operator bool() const { return builder != nullptr; }

  // Adds an op with this tensor as its first input.
  Sym To(const std::string& op, std::vector<Sym> others = {}, const Attrs& attrs = {}) const;
  Sym As(DType wanted) const;
  Sym Like(double number) const;  // It returns a scalar of this dtype.
  Sym WithRank(int known) const;
  Sym Sizes() const;
  Sym Dim(int64_t axis) const;
  Sym Reshaped(const Sym& sizes) const { return To("Reshape", {sizes}); }
  Sym ReshapedTo(const std::vector<Sym>& sizes) const;  // Each size is a scalar.
  Sym Scalar() const;
  Sym Flat() const;
  Sym Expanded(int64_t axis) const;
  Sym Gathered(const Sym& indices, int64_t axis) const;
  Sym Reduced(const std::string& op, int64_t axis, bool keeps_dims = false) const;
  Sym Clamped(double low, double high) const;
  Sym Typed(const ValueType& wanted) const;
  Sym Transposed(const Shape& permutation) const;

  // These return what is known before any step. A constant has values and sizes, and an input may
  // have sizes.
  std::optional<Shape> Integers() const;
  std::optional<double> Number() const;
  std::optional<Shape> KnownSizes() const;

  ValueType type() const { return special != nullptr ? *special : ValueType{.dtype = dtype}; }

  Builder* builder = nullptr;  // This is null for an input that is left out.
  size_t depth = 0;            // This counts the functions that the tensor lies in.
  TensorId id;
  DType dtype = DType::kInvalid;
  int rank = -1;
  // This is the constant or the input that the tensor equals, if any.
  proto::NodeDef* origin = nullptr;
  bool is_narrowed = false;  // It is arithmetic's float result, cast to a short float.
  std::shared_ptr<const ValueType> special;  // This is null if the dtype says all.
  absl::string_view known_as;  // It holds the numbers of the model's tensor with this name, if any.
};
using Syms = std::vector<Sym>;

Sym operator+(const Sym& x, const Sym& y);
Sym operator-(const Sym& x, const Sym& y);
Sym operator*(const Sym& x, const Sym& y);
Sym operator/(const Sym& x, const Sym& y);  // Integers round towards zero.
inline Sym operator+(const Sym& x, double y) { return x + x.Like(y); }
inline Sym operator-(const Sym& x, double y) { return x - x.Like(y); }
inline Sym operator*(const Sym& x, double y) { return x * x.Like(y); }
inline Sym operator/(const Sym& x, double y) { return x / x.Like(y); }
inline Sym Select(const Sym& test, const Sym& x, const Sym& y) {
  return test.To("SelectV2", {x, y});
}

template <typename T>
Tensor VectorOf(const auto& values) {
  Tensor tensor = *Tensor::Allocate(kDTypeOf<T>, {std::ssize(values)});
  std::ranges::copy(values, tensor.mutable_values<T>().begin());
  return tensor;
}

// Builds a graph. After the first mistake it adds nothing, and what it returns is only good for
// passing back.
class Builder {
 public:
  explicit Builder(const Registry& registry);

  // New nodes are made for this ONNX node, and are named after its stem.
  void set_provenance(Provenance provenance) { provenance_ = std::move(provenance); }
  const Provenance& provenance() const { return provenance_; }

  // Sets aside, for Name(), the nearest name to `wanted` that a node of the graph or function at
  // hand can have, and that cannot be taken for an output of another.
  std::string Claim(const std::string& wanted);

  // An op that the registry lacks has one output, with no dtype.
  Syms Ops(const std::string& op, const Syms& inputs, const Attrs& attrs = {});
  Sym Op(const std::string& op, const Syms& inputs, const Attrs& attrs = {});

  Sym Const(const Tensor& value);
  Sym Int(int64_t value) { return Const(Tensor::Scalar(value)); }
  Sym Ints(const Shape& values);
  Sym Text(const std::string& text) { return Const(Tensor::Scalar(text)); }
  template <typename T>
  Sym Vector(const auto& values) {
    return Const(VectorOf<T>(values));
  }
  Sym Count(const Sym& end);  // It returns the integers from 0 to below `end`.
  Sym Concat(Syms parts, int64_t axis = 0);
  Sym Placeholder(DType dtype, const PartialShape& shape = {});

  // Returns `x`, once an op that has an effect has run.
  Sym After(const Sym& x, const std::string& op, const Syms& inputs, const Attrs& attrs);

  // Makes `sym` output 0 of a node with the name that Claim(wanted) gave. That is then one of the
  // model's own tensors, and `is_first` says whether it is the first of its ONNX node's.
  Sym Name(const Sym& sym, const std::string& name, const std::string& wanted, bool is_first);

  // The functions may use tensors from outside. A loop goes on while its first value is true.
  // `start` is called after `body`, which gives it dtypes that it may need.
  Syms If(const Sym& condition, const std::function<Syms()>& then,
          const std::function<Syms()>& otherwise);
  Syms While(const std::vector<DType>& dtypes, const std::function<Syms(Syms)>& body,
             const std::function<Syms()>& start);

  Sym Fail(const absl::Status& error);
  absl::Status Recover() { return std::exchange(status_, {}); }
  const absl::Status& status() const { return status_; }

  proto::GraphDef Finish() &&;

 private:
  // The main graph, or a function.
  struct Frame {
    proto::GraphDef message;
    std::vector<Node> nodes;
    bool is_last_unnamed = false;
    Syms captured;  // These tensors come from the frame around this one.
    std::map<TensorId, Sym> stand_ins;

    // Only generated nodes have outputs after the first, so "NAME:1" is safe unless NAME is one.
    absl::flat_hash_set<std::string> claimed;
    absl::flat_hash_set<std::string> claimed_stems;  // The claimed names, less any ":N".
    absl::flat_hash_set<std::string> generated;
  };

  std::string GenerateName(Frame& frame, const std::string& op) const;
  Syms Append(size_t depth, const std::string& op, const Syms& inputs, const Attrs& attrs);
  Sym Reach(const Sym& sym, size_t depth);
  Syms Reach(Syms syms);
  Frame Leave();
  FunctionName Define(Frame frame, const Syms& results);

  const Registry& registry_;
  std::deque<Frame> frames_;
  proto::FunctionDefLibrary library_;
  Provenance provenance_;
  std::deque<std::string> given_names_;
  absl::Status status_;
};

}  // namespace graphtap::onnx
