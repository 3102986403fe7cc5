// If and Loop.

#include "base/status.h"
#include "runtime/onnx/source_node.h"
#include "runtime/onnx/tensors.h"

namespace graphtap::onnx {
namespace {

Syms If(const SourceNode& node) {
  const auto branch = [&](const char* name) {
    return [&node, name] { return node.context.ImportSubgraph(node.Required(name).g(), {}); };
  };
  return node.b.If(node[0].Scalar(), branch("then_branch"), branch("else_branch"));
}

// The loop's values are whether it goes on, the iteration's number, the body's condition, the
// carried values, and a list for each scan output.
Syms Loop(const SourceNode& node) {
  constexpr size_t kFirstCarried = 3;
  Builder& b = node.b;
  const proto::onnx::Graph& graph = node.Required("body").g();
  const size_t carried = std::max<size_t>(node.inputs.size(), 2) - 2;
  const size_t first_list = kFirstCarried + carried;
  if (std::cmp_less(graph.output_size(), 1 + carried))
    return {b.Fail(InvalidArgument("its body has too few outputs"))};
  const Sym yes = b.Const(Tensor::Scalar(true));
  const Sym limit = node.Optional(0) ? node[0].Scalar() : b.Int(INT64_MAX);
  const auto goes_on = [&](const Sym& turn, const Sym& holds) {
    const Sym has_turns = turn.To("Less", {limit});
    return node.Optional(1) ? has_turns.To("LogicalAnd", {holds.Scalar()}) : has_turns;
  };
  Syms start = {{}, b.Int(0), node.Optional(1) ? node[1] : yes};
  start[0] = goes_on(start[1], start[2]);
  for (size_t i = 0; i < carried; ++i) start.push_back(node[2 + i]);
  std::vector<DType> dtypes(graph.output_size() + 2, DType::kVariant);
  std::ranges::transform(start, dtypes.begin(), &Sym::dtype);

  std::vector<DType> scanned;
  const auto body = [&](Syms values) {
    const Syms made = node.context.ImportSubgraph(
        graph, {values.begin() + 1, values.begin() + static_cast<ptrdiff_t>(first_list)});
    for (size_t i = 0; i < made.size(); ++i) {
      Sym& value = values[2 + i];
      if (2 + i >= first_list) scanned.push_back(made[i].dtype);
      value = 2 + i < first_list ? made[i] : value.To("TensorListPushBack", {made[i]});
    }
    values[1] = values[1] + 1;
    values[0] = goes_on(values[1], values[2]);
    return values;
  };
  const Syms ends = b.While(dtypes, body, [&] {
    for (const DType dtype : scanned) start.push_back(NewList(b, dtype));
    return start;
  });
  Syms results(ends.begin() + kFirstCarried, ends.end());
  for (size_t i = 0; i < scanned.size(); ++i) {
    results[carried + i] = StackList(results[carried + i], scanned[i],
                                     ReadShape(graph.output(static_cast<int>(1 + carried + i))));
  }
  return results;
}

}  // namespace

Sym NewList(Builder& b, DType dtype) {
  const Sym unknown = b.Const(Tensor::Scalar(-1));
  return b.Op("EmptyTensorList", {unknown, unknown}, {{"element_dtype", dtype}});
}

// An empty list has no element to take the shape from.
Sym StackList(const Sym& list, DType dtype, const PartialShape& element) {
  Builder& b = *list.builder;
  Shape empty = element.dims.value_or(Shape());
  std::ranges::replace(empty, -1, 0);
  empty.insert(empty.begin(), 0);
  const auto stack = [&] {
    return Syms{
        list.To("TensorListStack", {b.Const(Tensor::Scalar(-1))}, {{"element_dtype", dtype}})};
  };
  const auto nothing = [&] {
    const absl::StatusOr<Tensor> value = Tensor::Allocate(dtype, empty);
    return Syms{value.ok() ? b.Const(*value) : b.Fail(value.status())};
  };
  return b.If(list.To("TensorListLength"), stack, nothing)[0];
}

void AddControlOps(OpTable& table) {
  table.AddMany("If", If);
  table.AddMany("Loop", Loop);
}

}  // namespace graphtap::onnx
