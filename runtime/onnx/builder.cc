#include "runtime/onnx/builder.h"

#include "base/status.h"
#include "runtime/graph/attr_value.h"
#include "runtime/graph/function_def.h"
#include "runtime/graph/graph_file.h"
#include "runtime/graph/hints.h"
#include "runtime/graph/names.h"
#include "runtime/graph/node_types.h"
#include "runtime/graph/origin.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/indices.h"
#include "runtime/plan/lower.h"
#include "runtime/tensor/tensor_proto.h"
#include "runtime/tensor/types.h"

namespace graphtap::onnx {
namespace {

// Larger constants are weights, which the importer has no need to read.
constexpr int64_t kMaxElementsRead = 1024;

std::optional<Tensor> SmallValueOf(const Sym& sym) {
  if (sym.origin == nullptr || sym.origin->op() != "Const" ||
      CountElements(*sym.KnownSizes()).value_or(0) > kMaxElementsRead) {
    return std::nullopt;
  }
  (*sym.origin->mutable_attr())[kBuiltInHint].set_b(true);
  return *FromProto(sym.origin->attr().at("value").tensor());
}

int BroadcastRank(const Syms& inputs) {
  const auto [least, most] = std::ranges::minmax(inputs, {}, &Sym::rank);
  return least.rank < 0 ? -1 : most.rank;
}

std::vector<DType> DTypesOf(const Syms& syms) {
  std::vector<DType> dtypes(syms.size());
  std::ranges::transform(syms, dtypes.begin(), &Sym::dtype);
  return dtypes;
}

// Lets a report of a NaN name the inputs as the model does.
void NoteInputNames(const Syms& inputs, proto::NodeDef& message) {
  const auto is_named_float = [](const Sym& x) {
    return !x.known_as.empty() && IsOneOf(kFloatTypes, x.dtype);
  };
  if (std::ranges::none_of(inputs, is_named_float)) return;
  auto& names = *(*message.mutable_attr())[kInputNamesAttr].mutable_list();
  for (const Sym& input : inputs) names.add_s(std::string(input.known_as));
}

}  // namespace

Sym Sym::To(const std::string& op, Syms others, const Attrs& attrs) const {
  others.insert(others.begin(), *this);
  return builder->Op(op, others, attrs);
}

Sym Sym::As(DType wanted) const {
  return wanted == dtype ? *this : To("Cast", {}, {{"DstT", wanted}});
}

Sym Sym::Like(double number) const {
  const absl::StatusOr<Tensor> value = CastTo(Tensor::Scalar(number), dtype);
  return value.ok() ? builder->Const(*value) : builder->Fail(value.status());
}

Sym Sym::WithRank(int known) const {
  Sym copy = *this;
  if (rank < 0) copy.rank = std::max(known, -1);
  return copy;
}

Sym Sym::Sizes() const {
  const std::optional<Shape> known = KnownSizes();
  if (known && origin->op() == "Const") return builder->Ints(*known);
  return To("Shape", {}, {{"out_type", DType::kInt64}}).WithRank(1);
}

Sym Sym::Dim(int64_t axis) const {
  const Sym at = builder->Ints({axis});
  return Sizes()
      .To("StridedSlice", {at, at, builder->Ints({1})}, {{"shrink_axis_mask", int64_t{1}}})
      .WithRank(0);
}

Sym Sym::Scalar() const { return rank == 0 ? *this : Reshaped(builder->Ints({})).WithRank(0); }

Sym Sym::ReshapedTo(const Syms& sizes) const {
  return Reshaped(builder->Op("Pack", sizes)).WithRank(static_cast<int>(sizes.size()));
}

Sym Sym::Flat() const { return rank == 1 ? *this : Reshaped(builder->Ints({-1})).WithRank(1); }

Sym Sym::Expanded(int64_t axis) const {
  return To("ExpandDims", {builder->Int(axis)}).WithRank(rank < 0 ? -1 : rank + 1);
}

Sym Sym::Gathered(const Sym& indices, int64_t axis) const {
  return To("GatherV2", {indices, builder->Int(axis)})
      .WithRank(rank < 0 || indices.rank < 0 ? -1 : rank + indices.rank - 1);
}

Sym Sym::Reduced(const std::string& op, int64_t axis, bool keeps_dims) const {
  return To(op, {builder->Int(axis)}, {{"keep_dims", keeps_dims}})
      .WithRank(keeps_dims ? rank : rank - 1);
}

Sym Sym::Clamped(double low, double high) const {
  return To("Maximum", {Like(low)}).To("Minimum", {Like(high)});
}

Sym Sym::Typed(const ValueType& wanted) const {
  Sym copy = *this;
  const bool is_plain = wanted.kind == ValueType::Kind::kTensor && wanted.narrow == 0;
  copy.special = is_plain ? nullptr : std::make_shared<ValueType>(wanted);
  return copy;
}

Sym Sym::Transposed(const Shape& permutation) const {
  return To("Transpose", {builder->Ints(permutation)})
      .WithRank(static_cast<int>(permutation.size()));
}

std::optional<Shape> Sym::Integers() const {
  const std::optional<Tensor> value = SmallValueOf(*this);
  if (!value || !IsOneOf(kIntegerTypes, dtype)) return std::nullopt;
  return *ReadIndices(*value);
}

std::optional<double> Sym::Number() const {
  const std::optional<Tensor> value = SmallValueOf(*this);
  if (!value || value->size() != 1 || !IsOneOf(kRealTypes + kBoolType, dtype)) return std::nullopt;
  return CastTo(*value, DType::kDouble)->values<double>()[0];
}

std::optional<Shape> Sym::KnownSizes() const {
  if (origin == nullptr) return std::nullopt;
  return FromProto(origin->op() == "Const" ? origin->attr().at("value").tensor().tensor_shape()
                                           : origin->attr().at("shape").shape())
      .value_or(PartialShape())
      .dims;
}

Sym operator+(const Sym& x, const Sym& y) { return x.To("AddV2", {y}); }
Sym operator-(const Sym& x, const Sym& y) { return x.To("Sub", {y}); }
Sym operator*(const Sym& x, const Sym& y) { return x.To("Mul", {y}); }
Sym operator/(const Sym& x, const Sym& y) {
  return x.To(IsOneOf(kIntegerTypes, x.dtype) ? "Div" : "RealDiv", {y});
}

Builder::Builder(const Registry& registry) : registry_(registry), frames_(1) {}

Sym Builder::Fail(const absl::Status& error) {
  status_.Update(error);
  return {this};
}

std::string Builder::Claim(const std::string& wanted) {
  Frame& frame = frames_.back();
  const std::string loose = ToLooseName(wanted);
  std::string name = loose;
  for (size_t k = frame.claimed.size();
       frame.claimed.contains(name) || frame.generated.contains(name) ||
       frame.generated.contains(SplitTensorName(name).first);
       ++k) {
    name = absl::StrCat(loose, "_", k);
  }
  frame.claimed.insert(name);
  frame.claimed_stems.emplace(SplitTensorName(name).first);
  return name;
}

std::string Builder::GenerateName(Frame& frame, const std::string& op) const {
  const std::string wanted = absl::StrCat(provenance_.stem, "/", op);
  std::string name = wanted;
  for (size_t k = frame.generated.size();
       frame.claimed.contains(name) || frame.claimed_stems.contains(name) ||
       !frame.generated.insert(name).second;
       ++k) {
    name = absl::StrCat(wanted, "_", k);
  }
  return name;
}

Syms Builder::Append(size_t depth, const std::string& op, const Syms& inputs, const Attrs& attrs) {
  Frame& frame = frames_[depth];
  if (std::ssize(frame.nodes) >= kMaxOpsInPlan)
    Fail(InvalidArgument("the model makes over ", kMaxOpsInPlan, " nodes"));
  if (!status_.ok()) return {};
  proto::NodeDef& message = *frame.message.add_node();
  message.set_name(GenerateName(frame, op));
  message.set_op(op);
  for (const auto& [name, value] : attrs) (*message.mutable_attr())[name] = EncodeAttr(value);
  provenance_.MarkHelper(message);
  NoteInputNames(inputs, message);
  Node node{.name = message.name(),
            .op = message.op(),
            .op_def = registry_.FindOp(op),
            .message = &message};
  for (const Sym& input : inputs) {
    node.inputs.push_back(input.id);
    message.add_input(TensorName(frame.nodes[input.id.node].name, input.id.output));
  }
  int64_t outputs_left = kMaxOutputsInGraph;
  Fail(Within(op, ResolveTypes(frame.nodes, node, message, outputs_left)));
  const bool is_elementwise = node.op_def != nullptr && node.op_def->is_elementwise;
  Syms outputs(node.is_typed ? node.outputs.size() : 1);
  for (int k = 0; k < std::ssize(outputs); ++k) {
    outputs[k] = {this,
                  depth,
                  {static_cast<int>(frame.nodes.size()), k},
                  node.is_typed ? node.outputs[k].dtype : DType::kInvalid,
                  is_elementwise ? BroadcastRank(inputs) : -1,
                  op == "Const" || op.starts_with("Placeholder") ? &message : nullptr};
  }
  const bool only_moves = node.op_def != nullptr && node.op_def->only_moves_elements;
  if ((only_moves || op == "Cast") && !inputs.empty() && op != "ConcatV2" && op != "Pack") {
    for (Sym& output : outputs) output.known_as = inputs[0].known_as;
  }
  frame.nodes.push_back(std::move(node));
  frame.is_last_unnamed = op != "Placeholder" || depth == 0;
  return outputs;
}

Sym Builder::Reach(const Sym& sym, size_t depth) {
  if (!status_.ok()) return {this};
  if (!sym) return Fail(InvalidArgument("an input is missing"));
  if (sym.depth == depth) return sym;
  if (sym.dtype == DType::kInvalid)
    return Fail(absl::UnimplementedError("it uses what an unsupported op makes"));
  const Sym outer = Reach(sym, depth - 1);
  Frame& frame = frames_[depth];
  const auto [at, is_new] = frame.stand_ins.try_emplace(outer.id, outer);
  if (!is_new) return at->second;
  const Syms added = Append(depth, "Placeholder", {}, {{"dtype", sym.dtype}});
  if (added.empty()) return {this};
  frame.captured.push_back(outer);
  at->second.depth = depth;
  at->second.id = added[0].id;
  return at->second;
}

Syms Builder::Reach(Syms syms) {
  for (Sym& sym : syms) sym = Reach(sym, frames_.size() - 1);
  return syms;
}

Syms Builder::Ops(const std::string& op, const Syms& inputs, const Attrs& attrs) {
  constexpr size_t kMostOutputsRead = 4;
  Syms outputs = Append(frames_.size() - 1, op, Reach(inputs), attrs);
  return status_.ok() ? outputs : Syms(kMostOutputsRead, Sym{this});
}

Sym Builder::Op(const std::string& op, const Syms& inputs, const Attrs& attrs) {
  return Ops(op, inputs, attrs)[0];
}

Sym Builder::Const(const Tensor& value) {
  return Op("Const", {}, {{"value", value}}).WithRank(value.rank());
}

Sym Builder::Ints(const Shape& values) { return Vector<int64_t>(values); }

Sym Builder::Count(const Sym& end) {
  return Op("Range", {Int(0), end.To("Maximum", {Int(0)}), Int(1)}).WithRank(1);
}

Sym Builder::Concat(Syms parts, int64_t axis) {
  if (parts.size() < 2) return parts.empty() ? Fail(InvalidArgument("it has no inputs")) : parts[0];
  const int rank = std::ranges::max(parts, {}, &Sym::rank).rank;
  parts.push_back(Int(axis));
  return Op("ConcatV2", parts).WithRank(rank);
}

Sym Builder::Placeholder(DType dtype, const PartialShape& shape) {
  return Op("Placeholder", {}, {{"dtype", dtype}, {"shape", shape}})
      .WithRank(shape.dims ? static_cast<int>(shape.dims->size()) : -1);
}

Sym Builder::After(const Sym& x, const std::string& op, const Syms& inputs, const Attrs& attrs) {
  Ops(op, inputs, attrs);
  if (!status_.ok()) return {this};
  const std::string effect(frames_.back().nodes.back().name);
  Sym after = Op("Identity", {x}).Typed(x.type());
  if (status_.ok()) frames_.back().message.mutable_node()->rbegin()->add_input("^" + effect);
  return after;
}

Sym Builder::Name(const Sym& sym, const std::string& name, const std::string& wanted,
                  bool is_first) {
  Frame& frame = frames_.back();
  Sym named = Reach(sym, frames_.size() - 1);
  if (!frame.is_last_unnamed || named.id != TensorId{static_cast<int>(frame.nodes.size()) - 1, 0} ||
      frame.nodes.back().outputs.size() > 1) {
    named = Op("Identity", {named});
    named.origin = sym.origin;
    named.is_narrowed = sym.is_narrowed;
    named.special = sym.special;
  }
  if (!status_.ok()) return named;
  proto::NodeDef& message = *frame.message.mutable_node()->rbegin();
  message.set_name(name);
  if (ToLooseName(wanted) != wanted) (*message.mutable_attr())[kAliasAttr].set_s(wanted);
  provenance_.MarkOwn(message, is_first);
  named.known_as = given_names_.emplace_back(name);
  frame.nodes.back().name = message.name();
  frame.is_last_unnamed = false;
  return named;
}

Builder::Frame Builder::Leave() {
  Frame frame = std::move(frames_.back());
  frames_.pop_back();
  return frame;
}

FunctionName Builder::Define(Frame frame, const Syms& results) {
  if (!status_.ok()) return {};
  FunctionParts parts{absl::StrCat("onnx_", library_.function_size())};
  for (const Sym& result : results) {
    parts.results.emplace_back(TensorName(frame.nodes[result.id.node].name, result.id.output),
                               result.dtype);
  }
  parts.body = std::move(frame.message);
  *library_.add_function() =
      MakeFunctionDef(std::move(parts), [&](absl::string_view op) { return registry_.FindOp(op); });
  return {library_.function().rbegin()->signature().name()};
}

// Both branches must take the same arguments, so each also captures what the other has.
Syms Builder::If(const Sym& condition, const std::function<Syms()>& then,
                 const std::function<Syms()>& otherwise) {
  frames_.emplace_back();
  const Syms first_results = Reach(then());
  Frame first = Leave();
  frames_.emplace_back();
  Reach(first.captured);
  const Syms second_results = Reach(otherwise());
  Frame second = Leave();
  frames_.push_back(std::move(first));
  Reach(second.captured);
  if (DTypesOf(first_results) != DTypesOf(second_results))
    Fail(InvalidArgument("the branches differ in their outputs' number or dtypes"));
  Syms inputs = second.captured;
  const Attrs attrs = {{"then_branch", Define(Leave(), first_results)},
                       {"else_branch", Define(std::move(second), second_results)},
                       {"Tout", DTypesOf(first_results)}};
  inputs.insert(inputs.begin(), condition);
  Syms outputs = Ops("StatelessIf", inputs, attrs);
  for (size_t k = 0; status_.ok() && k < outputs.size(); ++k) {
    outputs[k].special = first_results[k].special;
    if (first_results[k].rank == second_results[k].rank) outputs[k].rank = first_results[k].rank;
  }
  return outputs;
}

Syms Builder::While(const std::vector<DType>& dtypes, const std::function<Syms(Syms)>& body,
                    const std::function<Syms()>& start) {
  const auto enter = [&](const std::vector<DType>& parameters) {
    frames_.emplace_back();
    Syms values(parameters.size());
    std::ranges::transform(parameters, values.begin(),
                           [&](DType each) { return Placeholder(each); });
    return values;
  };
  Syms results = Reach(body(enter(dtypes)));
  if (DTypesOf(results) != dtypes)
    Fail(InvalidArgument("the body changes the number or the dtypes of the loop's values"));
  const Syms captured = frames_.back().captured;
  std::ranges::copy(Reach(captured), std::back_inserter(results));
  const FunctionName body_name = Define(Leave(), results);
  const Sym goes_on = enter(status_.ok() ? DTypesOf(results) : dtypes)[0];
  const FunctionName condition_name = Define(Leave(), {goes_on});
  Syms inputs = start();
  inputs.insert(inputs.end(), captured.begin(), captured.end());
  Syms outputs = Ops("StatelessWhile", inputs, {{"cond", condition_name}, {"body", body_name}});
  outputs.resize(dtypes.size(), {this});
  return outputs;
}

proto::GraphDef Builder::Finish() && {
  proto::GraphDef graph = std::move(frames_[0].message);
  graph.mutable_versions()->set_producer(kFirstProducerWithScalarPlaceholders);
  graph.set_has_loose_names(true);
  *graph.mutable_library() = std::move(library_);
  return graph;
}

}  // namespace graphtap::onnx
