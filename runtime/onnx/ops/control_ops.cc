// If, Loop and Scan.

#include "base/status.h"
#include "runtime/onnx/ops/families.h"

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
  Syms made;
  // A value may start as an optional, and be what that holds after the first iteration.
  const auto is_unwrapped = [&](size_t i) {
    return start[2 + i].type().kind == ValueType::Kind::kOptional &&
           made[i].type().kind != ValueType::Kind::kOptional;
  };
  const auto body = [&](Syms values) {
    for (size_t i = 0; i < first_list; ++i) values[i].special = start[i].special;
    made = node.context.ImportSubgraph(
        graph, {values.begin() + 1, values.begin() + static_cast<ptrdiff_t>(first_list)});
    for (size_t i = 0; i < made.size(); ++i) {
      Sym& value = values[2 + i];
      if (2 + i < first_list) {
        value = is_unwrapped(i) ? Wrapped(made[i]) : made[i];
      } else {
        scanned.push_back(made[i].dtype);
        value = value.To("TensorListPushBack", {made[i]});
      }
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
  for (size_t i = 0; i < carried && b.status().ok(); ++i) {
    const ValueType type = made[1 + i].type();
    results[i] = is_unwrapped(1 + i) ? Unwrapped(results[i].Typed(OptionalOf(type)))
                                     : results[i].Typed(type);
  }
  for (size_t i = 0; i < scanned.size(); ++i) {
    results[carried + i] =
        StackList(results[carried + i], scanned[i],
                  ReadShape(graph.output(static_cast<int>(1 + carried + i)).type()));
  }
  return results;
}

// Scans `inputs`, which are the states and then the tensors to scan, as Scan does from opset 9 on.
Syms ScanOver(const SourceNode& node, const Syms& inputs, const char* directions) {
  Builder& b = node.b;
  const proto::onnx::Graph& graph = node.Required("body").g();
  const int64_t scanned = node.Required("num_scan_inputs").i();
  if (scanned < 1 || scanned > std::ssize(inputs) ||
      std::ssize(inputs) - scanned > graph.output_size())
    return {b.Fail(InvalidArgument("num_scan_inputs does not fit its inputs and its body"))};
  const Syms states(inputs.begin(), inputs.end() - scanned);
  const auto setting = [&](const char* name, size_t index) {
    const Shape values = node.Ints(name);
    return index < values.size() ? values[index] : 0;
  };
  const Sym count = inputs[states.size()].Dim(setting("scan_input_axes", 0));
  Syms results = ForEach(
      count, states, graph.output_size() - states.size(), [&](const Sym& turn, Syms values) {
        for (int64_t i = 0; i < scanned; ++i) {
          const Sym at = setting(directions, i) != 0 ? count - 1 - turn : turn;
          values.push_back(inputs[states.size() + i].Gathered(at, setting("scan_input_axes", i)));
        }
        return node.context.ImportSubgraph(graph, values);
      });
  for (size_t k = states.size(); k < results.size(); ++k) {
    const int64_t axis = setting("scan_output_axes", k - states.size());
    Sym& result = results[k];
    result = axis == 0 ? StackList(result, result.type().dtype,
                                   ReadShape(graph.output(static_cast<int>(k)).type()))
                       : node.Apply("ConcatFromSequence", {result},
                                    {{"axis", axis}, {"new_axis", int64_t{1}}})[0];
    if (setting("scan_output_directions", k - states.size()) != 0)
      result = result.To("ReverseV2", {b.Ints({axis})});
  }
  return results;
}

// In opset 8, every input and output has an axis for a batch before the others.
Syms ScanBatch(const SourceNode& node) {
  if (node.Optional(0)) return {node.Refuse("sequence_lens")};
  Syms results = ForEach(node[1].Dim(0), {}, node.Required("body").g().output_size(),
                         [&](const Sym& turn, const Syms&) {
                           Syms items;
                           for (size_t i = 1; i < node.inputs.size(); ++i)
                             items.push_back(node[i].Gathered(turn, 0));
                           return ScanOver(node, items, "directions");
                         });
  for (Sym& result : results) result = StackList(result, result.type().dtype);
  return results;
}

}  // namespace

Syms ForEach(const Sym& count, const Syms& states, size_t list_count,
             const std::function<Syms(const Sym& turn, const Syms& states)>& body) {
  Builder& b = *count.builder;
  Syms start = {b.Int(0).To("Less", {count}), b.Int(0)};
  start.insert(start.end(), states.begin(), states.end());
  std::vector<DType> dtypes(start.size() + list_count, DType::kVariant);
  std::ranges::transform(start, dtypes.begin(), &Sym::dtype);
  std::vector<DType> item_dtypes;
  const auto iterate = [&](Syms values) {
    Syms given(states.size());
    for (size_t k = 0; k < given.size(); ++k) given[k] = values[2 + k].Typed(states[k].type());
    Syms made = body(values[1].WithRank(0), given);
    if (made.size() != states.size() + list_count)
      b.Fail(InvalidArgument("its body gives ", made.size(), " values, not ",
                             states.size() + list_count));
    made.resize(states.size() + list_count, {&b});
    for (size_t k = 0; k < made.size(); ++k) {
      if (k >= states.size()) item_dtypes.push_back(made[k].dtype);
      values[2 + k] =
          k < states.size() ? made[k] : values[2 + k].To("TensorListPushBack", {made[k]});
    }
    values[1] = values[1] + 1;
    values[0] = values[1].To("Less", {count});
    return values;
  };
  const Syms ends = b.While(dtypes, iterate, [&] {
    for (const DType dtype : item_dtypes) start.push_back(NewList(b, dtype));
    return start;
  });
  Syms results(ends.begin() + 2, ends.end());
  for (size_t k = 0; k < results.size(); ++k)
    results[k] = results[k].Typed(k < states.size() ? states[k].type()
                                                    : SequenceOf(item_dtypes[k - states.size()]));
  return results;
}

Sym NewList(Builder& b, DType dtype) {
  const Sym unknown = b.Const(Tensor::Scalar(-1));
  return b.Op("EmptyTensorList", {unknown, unknown}, {{"element_dtype", dtype}})
      .Typed(SequenceOf(dtype));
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
  table.AddMany({"Scan", 8}, OpKind::kNeedsDType, ScanBatch);
  table.AddMany({"Scan", 9}, OpKind::kNeedsDType, [](const SourceNode& node) {
    Syms inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = node[i];
    return ScanOver(node, inputs, "scan_input_directions");
  });
}

}  // namespace graphtap::onnx
