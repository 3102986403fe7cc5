// RNN, GRU and LSTM, each as a loop over time for each direction.

#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

enum Input : uint8_t { kX, kWeights, kRecurrence, kBias, kLengths, kFirstState, kPeepholes = 7 };

// Holds what one direction's steps share.
class Direction {
 public:
  Direction(const SourceNode& node, int64_t index, const std::vector<std::string>& defaults)
      : call_(node), index_(index) {
    ReadActivations(defaults);
    recurrence = Part(kRecurrence).Transposed({1, 0});
    if (node.Optional(kBias)) biases = Split(Part(kBias), 2);
    if (node.Optional(kPeepholes)) peepholes = Split(Part(kPeepholes), 3);
  }

  Sym Part(Input input) const {
    return call_[input].To("GatherV2", {call_.b.Int(index_), call_.b.Int(0)});
  }

  Syms Split(const Sym& x, int64_t count) const {
    return call_.b.Ops("Split", {call_.b.Const(Tensor::Scalar(-1)), x}, {{"num_split", count}});
  }

  Sym Activate(size_t which, Sym x, bool clips = true) const {
    if (const float clip = call_.Float("clip", 0); clips && clip > 0)
      x = x.To("ClipByValue", {x.Like(-clip), x.Like(clip)});
    const Activation& activation = activations_[which];
    return Activated(call_, activation.name, x, [&](int k) { return activation.parameters[k]; });
  }

  Sym Recur(const Sym& hidden) const {
    const Sym product = hidden.To("MatMul", {recurrence});
    return biases.empty() ? product : product + biases[1];
  }

  const SourceNode& node() const { return call_; }

  Sym recurrence;
  Syms biases;  // The input's bias is first, and the recurrence's second.
  Syms peepholes;

 private:
  struct Activation {
    std::string name;
    std::array<std::optional<float>, 2> parameters;
  };

  // The two lists of parameters have entries only for the activations that take them, so this
  // tries each activation up to this direction's last, to see which it takes.
  void ReadActivations(const std::vector<std::string>& defaults) {
    const auto* const names = call_.Find("activations");
    const std::array lists = {call_.Find("activation_alpha"), call_.Find("activation_beta")};
    std::array<int, 2> used = {};
    for (int at = 0; at < (index_ + 1) * std::ssize(defaults); ++at) {
      Activation activation{defaults[at % defaults.size()]};
      if (names != nullptr) activation.name = at < names->strings_size() ? names->strings(at) : "";
      Activated(call_, activation.name, call_[kX].Like(0), [&](int k) {
        if (lists[k] != nullptr && used[k] < lists[k]->floats_size())
          activation.parameters[k] = lists[k]->floats(used[k]++);
        return activation.parameters[k];
      });
      if (at >= index_ * std::ssize(defaults)) activations_.push_back(activation);
    }
  }

  const SourceNode& call_;
  const int64_t index_;
  std::vector<Activation> activations_;
};

// Computes the next states from the input's share of the gates and the current states.
struct Cell {
  Syms (*step)(const Direction&, const Sym& input, const Syms& states);
  size_t state_count;
  std::vector<std::string> activations;
};

Syms StepRnn(const Direction& d, const Sym& input, const Syms& states) {
  return {d.Activate(0, input + d.Recur(states[0]))};
}

Syms StepGru(const Direction& d, const Sym& input, const Syms& states) {
  const Sym& hidden = states[0];
  const Syms given = d.Split(input, 3);
  const Syms recurred = d.Split(d.Recur(hidden), 3);
  const Sym update = d.Activate(0, given[0] + recurred[0]);
  const Sym reset = d.Activate(0, given[1] + recurred[1]);
  const Sym memory = d.node().Int("linear_before_reset", 0) != 0
                         ? reset * recurred[2]
                         : d.Split(d.Recur(reset * hidden), 3)[2];
  const Sym candidate = d.Activate(1, given[2] + memory);
  return {candidate + update * (hidden - candidate)};
}

// ONNX's gates are in the order input, output, forget, cell.
Syms StepLstm(const Direction& d, const Sym& input, const Syms& states) {
  const Syms gates = d.Split(input + d.Recur(states[0]), 4);
  const auto gate = [&](size_t k, const Sym& cell) {
    return d.Activate(0, d.peepholes.empty() ? gates[k] : gates[k] + d.peepholes[k] * cell);
  };
  const Sym admit = gate(0, states[1]);
  const Sym keep =
      d.node().Int("input_forget", 0) != 0 ? admit.Like(1) - admit : gate(2, states[1]);
  const Sym cell = keep * states[1] + admit * d.Activate(1, gates[3]);
  return {gate(1, cell) * d.Activate(2, cell, /*clips=*/false), cell};
}

// Returns each step's hidden state, and then the last states. `x` and `states` have time first.
Syms RunDirection(const Cell& cell, const Direction& d, const Sym& x, const Syms& states) {
  const SourceNode& node = d.node();
  Builder& b = node.b;
  Sym inputs = x.To("BatchMatMulV2", {d.Part(kWeights).Transposed({1, 0})});
  if (!d.biases.empty()) inputs = inputs + d.biases[0];
  Sym lengths = node.Optional(kLengths);
  if (lengths) lengths = lengths.As(DType::kInt64).To("ExpandDims", {b.Int(1)});
  Syms ends = ForEach(x.Dim(0), states, 1, [&](const Sym& time, const Syms& before) {
    Syms after = cell.step(d, inputs.To("GatherV2", {time, b.Int(0)}), before);
    Sym shown = after[0];
    if (lengths) {
      const Sym is_live = time.To("Less", {lengths});
      shown = Select(is_live, shown, shown.Like(0));
      for (size_t k = 0; k < after.size(); ++k) after[k] = Select(is_live, after[k], before[k]);
    }
    after.push_back(shown);
    return after;
  });
  std::rotate(ends.begin(), ends.end() - 1, ends.end());
  ends[0] = StackList(ends[0], x.dtype);
  return ends;
}

Syms Recur(const Cell& cell, const SourceNode& node) {
  Builder& b = node.b;
  const bool is_batch_first = node.Int("layout", 0) != 0;
  const auto swap = [&](const Sym& y) { return is_batch_first ? y.Transposed({1, 0, 2}) : y; };
  const Sym x = swap(node[kX]);
  const std::string direction = node.String("direction", "forward");
  std::vector<Syms> results(1 + cell.state_count);
  for (int64_t index = 0; index < (direction == "bidirectional" ? 2 : 1); ++index) {
    const auto orient = [&](const Sym& y) {
      if (index == 0 && direction != "reverse") return y;
      if (!node.Optional(kLengths)) return y.To("ReverseV2", {b.Ints({0})});
      return y.To("ReverseSequence", {node[kLengths]},
                  {{"seq_dim", int64_t{0}}, {"batch_dim", int64_t{1}}});
    };
    Syms states;
    for (size_t k = 0; k < cell.state_count; ++k) {
      const Sym given = node.Optional(kFirstState + k);
      states.push_back(
          given ? swap(given).To("GatherV2", {b.Int(index), b.Int(0)})
                : b.Op("Pack", {x.Dim(1), node[kRecurrence].Dim(2)}).To("Fill", {x.Like(0)}));
    }
    const Syms made =
        RunDirection(cell, Direction(node, index, cell.activations), orient(x), states);
    for (size_t k = 0; k < made.size(); ++k)
      results[k].push_back(k == 0 ? orient(made[0]) : made[k]);
  }
  const Sym all = b.Op("Pack", results[0], {{"axis", int64_t{1}}}).WithRank(4);
  Syms outputs = {is_batch_first ? all.Transposed({2, 0, 1, 3}) : all};
  for (size_t k = 1; k < results.size(); ++k)
    outputs.push_back(swap(b.Op("Pack", results[k]).WithRank(3)));
  return outputs;
}

}  // namespace

void AddRecurrentOps(OpTable& table) {
  table.AddMany("RNN", OpKind::kAccumulates, std::bind_front(Recur, Cell{StepRnn, 1, {"Tanh"}}));
  table.AddMany("GRU", OpKind::kAccumulates,
                std::bind_front(Recur, Cell{StepGru, 1, {"Sigmoid", "Tanh"}}));
  table.AddMany("LSTM", OpKind::kAccumulates,
                std::bind_front(Recur, Cell{StepLstm, 2, {"Sigmoid", "Tanh", "Tanh"}}));
}

}  // namespace graphtap::onnx
