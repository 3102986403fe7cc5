// Reads any bytes as choices: a few of the registry's ops, their attributes and their inputs. So
// nearly every input is a valid graph, and reaches a kernel.

#include <array>
#include <cmath>

#include <absl/strings/str_cat.h>

#include "graphtap/runtime/graph_builder.h"
#include "runtime/kernels/cast.h"
#include "tests/fuzz/run_graph.h"

namespace graphtap {
namespace {

class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  bool are_spent() const { return bytes_.empty(); }

  // Every choice is zero once the bytes are used up.
  size_t Below(size_t limit) {
    size_t value = 0;
    for (size_t reach = 1; reach < limit && !bytes_.empty(); reach <<= 8) {
      value = value << 8 | bytes_[0];
      bytes_ = bytes_.subspan(1);
    }
    return value % limit;
  }

  template <typename List>
  auto OneOf(const List& list) {
    return list[Below(std::size(list))];
  }

  int64_t Integer() {
    constexpr std::array<int64_t, 10> kEdges = {
        -1, -2, -5, 64, 1000, 1 << 20, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    constexpr std::array<int64_t, 12> kUsual = {1, 0, 2, 1, 0, 2, 1, 3, 3, 4, 5, 9};
    return Below(8) == 7 ? OneOf(kEdges) : OneOf(kUsual);
  }

  double Real() {
    constexpr std::array<double, 8> kEdges = {0.5, -0.25, 1e-40, 1e10, -3e38, 1e300, INFINITY, NAN};
    return Below(4) == 3 ? OneOf(kEdges) : static_cast<double>(Integer());
  }

  std::string Text() {
    constexpr std::array kWords = {
        "VALID", "SAME",      "EXPLICIT", "NHWC",      "NCHW",     "NDHWC",   "",
        "a b",   "12",        "REFLECT",  "SYMMETRIC", "SCALED",   "UTF-8",   "(a*)|b",
        "Relu",  "ab,bc->ac", "BiasAdd",  "%s",        "BILINEAR", "NEAREST", "WRAP",
        "union", "a-b",       "RD",       "S",         "1,a"};
    if (Below(4) != 3) return OneOf(kWords);
    std::string text(Below(24), 0);
    for (char& byte : text) byte = static_cast<char>(Below(256));
    return text;
  }

  DType Type() {
    constexpr std::array kUsual = {DType::kFloat, DType::kInt32, DType::kInt64};
    constexpr size_t kLast = static_cast<size_t>(DType::kUint64);
    return Below(4) == 3 ? static_cast<DType>(1 + Below(kLast)) : OneOf(kUsual);
  }

  Shape Sizes() {
    constexpr std::array<int64_t, 8> kSizes = {2, 1, 3, 2, 1, 4, 0, 5};
    Shape shape(Below(6));
    for (int64_t& size : shape) size = OneOf(kSizes);
    return shape;
  }

  Tensor Value(DType dtype) {
    const bool is_whole = dtype == DType::kInt32 || dtype == DType::kInt64;
    const DType drawn =
        dtype == DType::kString ? dtype : (is_whole ? DType::kInt64 : DType::kDouble);
    Tensor tensor = Tensor::Allocate(drawn, Sizes()).value();
    if (drawn == DType::kString) Fill(tensor.mutable_values<std::string>(), &Choices::Text);
    if (drawn == DType::kInt64) Fill(tensor.mutable_values<int64_t>(), &Choices::Integer);
    if (drawn == DType::kDouble) Fill(tensor.mutable_values<double>(), &Choices::Real);
    const absl::StatusOr<Tensor> cast = CastTo(tensor, StorageType(dtype));
    if (!cast.ok() || drawn == DType::kString) return tensor;
    return cast->Reinterpreted(dtype, tensor.shape());
  }

  AttrValue Like(AttrValue like) {
    std::visit([&](auto& value) { Choose(value); }, like);
    return like;
  }

 private:
  // A long tensor repeats its first elements, which leaves choices for the other inputs.
  template <typename T>
  void Fill(std::span<T> values, T (Choices::*choose)()) {
    constexpr size_t kMaxChosen = 8;
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = i < kMaxChosen ? (this->*choose)() : values[i % kMaxChosen];
  }

  void Choose(bool& value) { value = Below(2) == 1; }
  void Choose(int64_t& value) { value = Integer(); }
  void Choose(float& value) {
    value = CastTo(Tensor::Scalar(Real()), DType::kFloat)->values<float>()[0];
  }
  void Choose(std::string& value) { value = Text(); }
  void Choose(DType& value) { value = Type(); }
  void Choose(Tensor& value) { value = Value(Type()); }
  void Choose(FunctionName& value) { value = {"f"}; }
  void Choose(PartialShape& value) {
    if (Below(4) == 3) return;
    value.dims = Sizes();
    if (!value.dims->empty() && Below(4) == 3) value.dims->front() = Integer();
  }
  template <typename T>
  void Choose(std::vector<T>& values) {
    values.resize(Below(9));
    for (T& value : values) Choose(value);
  }

  std::span<const uint8_t> bytes_;
};

class GraphMaker {
 public:
  explicit GraphMaker(Choices& choices) : choices_(choices) {}

  void AddNode(const OpDef& op) {
    NodeSpec node{NextName(), op.name};
    for (const auto& [name, attr] : op.attrs) {
      const bool keeps_default = !attr.is_required && choices_.Below(3) != 2;
      node.attrs[name] = keeps_default ? attr.value : choices_.Like(attr.value);
    }
    for (const OpDef::Arg& arg : op.inputs) {
      for (const DType dtype : TypesOf(arg, node)) node.inputs.push_back(Input(dtype, arg));
    }
    size_t count = 0;
    for (const OpDef::Arg& arg : op.outputs) {
      for (const DType dtype : TypesOf(arg, node))
        made_[{dtype, arg.types.is_ref}].push_back(absl::StrCat(node.name, ":", count++));
    }
    spec_.targets.push_back(builder_.Add(node));
  }

  void Run() {
    const auto graph = builder_.Build();
    if (!graph.ok()) return;
    Session session(*graph, ConfinedSession());
    RunIfPossible(session, spec_, feeds_);
  }

 private:
  std::string NextName() { return absl::StrCat("n", count_++); }

  static std::vector<DType> TypesOf(const OpDef::Arg& arg, NodeSpec& node) {
    constexpr int64_t kMaxRepeats = 4;
    const OpDef::Types& types = arg.types;
    if (!types.list_attr.empty()) return std::get<std::vector<DType>>(node.attrs[types.list_attr]);
    const DType dtype =
        types.type_attr.empty() ? types.dtype : std::get<DType>(node.attrs[types.type_attr]);
    if (types.number_attr.empty()) return {dtype};
    auto& count = std::get<int64_t>(node.attrs[types.number_attr]);
    count = std::clamp<int64_t>(count, 0, kMaxRepeats);
    return std::vector(count, dtype);
  }

  // Picks an earlier output, a feed or a constant. Only an earlier output can be a handle or a
  // reference.
  std::string Input(DType dtype, const OpDef::Arg& arg) {
    const std::vector<std::string>& made = made_[{dtype, arg.types.is_ref}];
    const size_t source = choices_.Below(4);
    const bool is_handle = StorageType(dtype) == DType::kResource || arg.types.is_ref;
    if (!made.empty() && (source == 3 || is_handle)) return choices_.OneOf(made);
    const Tensor value = choices_.Value(is_handle ? DType::kFloat : dtype);
    if (source == 2) return builder_.Const(NextName(), value);
    feeds_.push_back(value);
    return spec_.feeds.emplace_back(builder_.Placeholder(NextName(), value.dtype()));
  }

  Choices& choices_;
  GraphBuilder builder_;
  StepSpec spec_;
  std::vector<Tensor> feeds_;
  std::map<std::pair<DType, bool>, std::vector<std::string>> made_;
  int count_ = 0;
};

std::vector<const OpDef*> AllOps() {
  std::vector<const OpDef*> all;
  for (const auto& [family, ops] : BuiltInRegistry().ListOps())
    all.insert(all.end(), ops.begin(), ops.end());
  return all;
}

}  // namespace
}  // namespace graphtap

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kMaxNodes = 4;
  static const std::vector<const graphtap::OpDef*> kOps = graphtap::AllOps();
  graphtap::Choices choices({data, size});
  graphtap::GraphMaker maker(choices);
  for (size_t left = 1 + choices.Below(kMaxNodes); left > 0 && !choices.are_spent(); --left)
    maker.AddNode(*choices.OneOf(kOps));
  maker.Run();
  return 0;
}
