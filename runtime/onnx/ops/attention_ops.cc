// Attention and rotary embedding, in ONNX's forms and in those of ONNX Runtime.

#include <cfloat>

#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

// Attention works on [batch, heads, positions, size]. Models have [batch, positions, heads * size].
Sym ToHeads(const Sym& x, const Sym& heads) {
  return x.ReshapedTo({x.Dim(0), x.Dim(1), heads, x.Dim(2) / heads}).Transposed({0, 2, 1, 3});
}

Sym FromHeads(const Sym& y) {
  return y.Transposed({0, 2, 1, 3}).ReshapedTo({y.Dim(0), y.Dim(2), y.Dim(1) * y.Dim(3)});
}

Sym Headcount(const SourceNode& node, const char* name) {
  return node.b.Int(node.Required(name).i());
}

// A masked score is the lowest number and not minus infinity, as in ONNX Runtime, so that a row
// which is all padding makes no NaN.
Sym Lowest(const Sym& like) {
  return like.Like(like.dtype == DType::kDouble ? -DBL_MAX : -FLT_MAX);
}

// Returns each query's position as a column, given how many positions come before the first.
Sym QueryPositions(const Sym& queries, const Sym& past) {
  return queries.builder->Count(queries.Dim(2)).Expanded(1) + past;
}

Sym KeyPositions(const Sym& keys) { return keys.builder->Count(keys.Dim(2)); }

struct Attended {
  std::array<Sym, 4> stages;  // The scores, then capped, then masked, and then their softmax.
  Sym result;
};

// The heads that share their keys become more rows of one product, so nothing is repeated.
Attended Attend(const SourceNode& node, const Sym& queries, const Sym& keys, const Sym& values,
                const std::function<Sym(Sym scores)>& mask) {
  const auto multiply = [&](const Sym& left, const Sym& right, bool transposes) {
    const Sym rows = left.Dim(1) / right.Dim(1) * left.Dim(2);
    const Sym product = left.ReshapedTo({left.Dim(0), right.Dim(1), rows, left.Dim(3)})
                            .To("BatchMatMulV2", {right}, {{"adj_y", transposes}});
    return product.ReshapedTo({left.Dim(0), left.Dim(1), left.Dim(2), product.Dim(3)});
  };
  const float scale = node.Float("scale", 0);
  const float cap = node.Float("softcap", 0);
  Attended made;
  auto& [scores, capped, masked, weights] = made.stages;
  scores = multiply(
      queries * (scale != 0 ? queries.Like(scale) : queries.Dim(3).As(queries.dtype).To("Rsqrt")),
      keys, true);
  capped = cap > 0 ? (scores / cap).To("Tanh") * cap : scores;
  masked = mask(capped);
  weights = masked.To("Softmax").WithRank(4);
  made.result = multiply(weights, values, false);
  return made;
}

Syms Attention(const SourceNode& node) {
  Builder& b = node.b;
  const bool is_flat = node[0].rank < 0 ? node.Find("q_num_heads") != nullptr : node[0].rank == 3;
  const auto read = [&](size_t index, const char* heads, const Sym& past) {
    const Sym x = is_flat ? ToHeads(node[index], Headcount(node, heads)) : node[index];
    return past ? b.Concat({past, x}, 2) : x;
  };
  const Sym queries = read(0, "q_num_heads", {});
  const Sym keys = read(1, "kv_num_heads", node.Optional(4));
  const Sym values = read(2, "kv_num_heads", node.Optional(5));
  const Attended made = Attend(node, queries, keys, values, [&](Sym scores) {
    const auto keep = [&](const Sym& is_seen) { scores = Select(is_seen, scores, Lowest(scores)); };
    if (const Sym mask = node.Optional(3); mask && mask.dtype == DType::kBool) {
      keep(Fitted(node, mask, b.Int(-1), keys.Dim(2)));
    } else if (mask) {
      scores = scores + Fitted(node, mask.As(scores.dtype), b.Int(-1), keys.Dim(2), Lowest(scores));
    }
    if (node.Int("is_causal", 0) != 0) {
      const Sym past = node.Optional(4) ? node[4].Dim(2) : b.Int(0);
      keep(KeyPositions(keys).To("LessEqual", {QueryPositions(queries, past)}));
    }
    if (node.Optional(6))
      keep(KeyPositions(keys).To("Less", {node[6].Reshaped(b.Ints({-1, 1, 1, 1}))}));
    return scores;
  });
  return {is_flat ? FromHeads(made.result) : made.result, keys, values,
          made.stages[std::clamp<int64_t>(node.Int("qk_matmul_output_mode", 0), 0, 3)]};
}

// Turns pairs of the first elements of each head. The angles are [batch, positions, pairs].
Sym Rotated(const Sym& x, const Sym& cosines, const Sym& sines, bool is_interleaved) {
  Builder& b = *x.builder;
  const Sym pairs = cosines.Dim(-1);
  const Syms parts =
      b.Ops("SplitV", {x, b.Op("Pack", {pairs * 2, b.Int(-1)}), b.Const(Tensor::Scalar(3))},
            {{"num_split", int64_t{2}}});
  const int64_t axis = is_interleaved ? 4 : 3;
  Syms sizes = {x.Dim(0), x.Dim(1), x.Dim(2), pairs};
  sizes.insert(sizes.begin() + axis, b.Int(2));
  const Syms halves =
      b.Ops("Unpack", {parts[0].ReshapedTo(sizes)}, {{"num", int64_t{2}}, {"axis", axis}});
  const Sym cos = cosines.Expanded(1);
  const Sym sin = sines.Expanded(1);
  const Sym turned =
      b.Op("Pack", {halves[0] * cos - halves[1] * sin, halves[0] * sin + halves[1] * cos},
           {{"axis", axis}});
  return b.Concat({turned.Reshaped(parts[0].Sizes()), parts[1]}, 3).WithRank(4);
}

// `positions` picks rows of the angles, unless it is null.
Sym RotaryEmbedding(const SourceNode& node, Sym cosines, Sym sines, const Sym& positions) {
  const Sym x = node[0];
  if (positions) {
    cosines = cosines.Gathered(positions, 0);
    sines = sines.Gathered(positions, 0);
  }
  // The angles decide how much of a head is turned, so the step fails if the attribute differs.
  if (const int64_t width = node.Int("rotary_embedding_dim", 0); width > 0)
    cosines = cosines.ReshapedTo({cosines.Dim(0), cosines.Dim(1), node.b.Int(width / 2)});
  const bool is_interleaved = node.Int("interleaved", 0) != 0;
  const auto rotate = [&] { return Syms{Rotated(x, cosines, sines, is_interleaved)}; };
  const auto rotate_flat = [&] {
    const Sym heads = node.Int("num_heads", 0) > 0 ? Headcount(node, "num_heads")
                                                   : x.Dim(2) / (cosines.Dim(-1) * 2);
    return Syms{FromHeads(Rotated(ToHeads(x, heads), cosines, sines, is_interleaved))};
  };
  if (x.rank >= 0) return (x.rank == 3 ? rotate_flat() : rotate())[0];
  const Sym rank = x.To("Rank");
  return node.b.If(rank.To("Equal", {rank.Like(3)}), rotate_flat, rotate)[0];
}

// In ONNX Runtime's form, a single position is that of the first token.
Sym FusedRotaryEmbedding(const SourceNode& node) {
  if (node.Int("is_packed_batching", 0) != 0) return node.Refuse("is_packed_batching");
  const Sym is_first =
      node[1].To("Size", {}, {{"out_type", DType::kInt64}}).To("Equal", {node.b.Int(1)});
  const Sym length = node[0].Dim(-2);
  const Sym positions = node[1].Flat().Expanded(0) +
                        node.b.Count(Select(is_first, length, node.b.Int(1))).Expanded(0);
  return RotaryEmbedding(node, node[2], node[3], positions.ReshapedTo({node.b.Int(-1), length}));
}

// Applies the three masks that ONNX Runtime's ops share. `padding` and `bias` may be null.
Attended AttendMasked(const SourceNode& node, const Syms& heads, const Sym& padding,
                      const Sym& bias) {
  const Sym& queries = heads[0];
  const Sym& keys = heads[1];
  return Attend(node, queries, keys, heads[2], [&](Sym scores) {
    if (bias) scores = scores + bias;
    if (padding) {
      const Sym is_seen = padding.To("_KeyMask", {queries.Dim(0), keys.Dim(2)});
      scores = scores + Select(is_seen, scores.Like(0),
                               scores.Like(node.Float("mask_filter_value", -10000)));
    }
    if (node.Int("unidirectional", 0) == 0) return scores;
    const Sym last_seen = QueryPositions(queries, keys.Dim(2) - queries.Dim(2));
    return Select(KeyPositions(keys).To("LessEqual", {last_seen}), scores, Lowest(scores));
  });
}

Syms SplitLast(const SourceNode& node, const Sym& x, const Sym& sizes) {
  return node.Apply("Split", {x, sizes}, {{"axis", int64_t{-1}}}, 3);
}

// `projected` has the queries, keys and values side by side, and `past` the last two stacked.
Syms SelfAttention(const SourceNode& node, const Sym& projected, const Sym& padding,
                   const Sym& past, const Sym& bias) {
  Builder& b = node.b;
  for (const char* const name : {"do_rotary", "past_present_share_buffer"}) {
    if (node.Int(name, 0) != 0) return {node.Refuse(name)};
  }
  const Shape sizes = node.Ints("qkv_hidden_sizes");
  Syms heads = SplitLast(node, projected, sizes.empty() ? Sym() : b.Ints(sizes));
  for (int k = 0; k < 3; ++k) {
    heads[k] = ToHeads(heads[k], Headcount(node, "num_heads"));
    if (past && k > 0) heads[k] = b.Concat({past.Gathered(b.Int(k - 1), 0), heads[k]}, 2);
  }
  return {FromHeads(AttendMasked(node, heads, padding, bias).result),
          b.Op("Pack", {heads[1], heads[2]})};
}

Syms FusedAttention(const SourceNode& node) {
  const Sym product = node[0].To("BatchMatMulV2", {node[1]});
  return SelfAttention(node, node.Optional(2) ? product + node[2] : product, node.Optional(3),
                       node.Optional(4), node.Optional(5));
}

Syms QuantizedAttention(const SourceNode& node) {
  const Sym product =
      node.Apply("MatMulInteger", {node[0], node[1], node.Optional(6), node.Optional(7)})[0];
  return SelfAttention(node, product.As(node[2].dtype) * (node[3] * node[4]) + node[2],
                       node.Optional(5), node.Optional(8), {});
}

Syms MultiHeadAttention(const SourceNode& node) {
  if (!node.Optional(2) || node.Optional(8))
    return {node.Refuse("a packed input or a shared buffer")};
  Syms heads = {node[0], node[1], node[2]};
  const bool has_heads = node[1].rank == 4;  // Such keys and values already have their bias.
  Syms biases;
  if (node.Optional(3)) {
    const Sym width = node[0].Dim(2);
    biases = SplitLast(node, node[3], node.b.Op("Pack", {width, width, node.b.Int(-1)}));
  }
  for (size_t k = 0; k < (has_heads ? 1 : 3); ++k) {
    heads[k] =
        ToHeads(biases.empty() ? heads[k] : heads[k] + biases[k], Headcount(node, "num_heads"));
    if (k > 0 && node.Optional(5 + k)) heads[k] = node.b.Concat({node[5 + k], heads[k]}, 2);
  }
  return {FromHeads(AttendMasked(node, heads, node.Optional(4), node.Optional(5)).result), heads[1],
          heads[2]};
}

// Each row has a length of its own, and its new keys and values go into the cache after its old.
Syms GroupQueryAttention(const SourceNode& node) {
  Builder& b = node.b;
  if (node.Optional(11) || node.Optional(12) || node.Int("smooth_softmax", 0) > 0)
    return {node.Refuse("a sink, a smooth softmax or a quantized cache")};
  const std::array counts = {Headcount(node, "num_heads"), Headcount(node, "kv_num_heads"),
                             Headcount(node, "kv_num_heads")};
  Syms heads = {node[0], node.Optional(1), node.Optional(2)};
  if (!heads[1]) {
    const Sym each = b.Op("Pack", {counts.begin(), counts.end()});
    heads = SplitLast(node, node[0], each * (node[0].Dim(2) / each.Reduced("Sum", 0)));
  }
  const Sym length = node[0].Dim(1);
  const Sym longest = node[6].Scalar().As(DType::kInt64);
  const Sym ends = node[5].Flat().As(DType::kInt64) + 1;
  const Sym starts = Select(longest.To("Equal", {length}), ends * 0, ends - length);
  const Sym positions = node.Optional(9) ? node[9] : starts.Expanded(1) + b.Count(length);
  for (size_t k = 0; k < 3; ++k) {
    Sym& x = heads[k] = ToHeads(heads[k], counts[k]);
    if (k < 2 && node.Int("do_rotary", 0) != 0)
      x = Rotated(x, node[7].Gathered(positions, 0), node[8].Gathered(positions, 0),
                  node.Int("rotary_interleaved", 0) != 0);
    if (k == 0) continue;
    const Sym cache = node.Optional(2 + k) ? node[2 + k] : x;
    x = Fitted(node, cache, b.Int(2), longest.To("Maximum", {cache.Dim(2)}))
            .To("_WriteAt", {x, starts}, {{"axis", int64_t{2}}});
  }
  const Attended made = Attend(node, heads[0], heads[1], heads[2], [&](Sym scores) {
    if (node.Optional(10)) scores = scores + Fitted(node, node[10], b.Int(-1), heads[1].Dim(2));
    const Sym distances =
        QueryPositions(heads[0], starts.Reshaped(b.Ints({-1, 1, 1, 1}))) - KeyPositions(heads[1]);
    const int64_t window = node.Int("local_window_size", -1);
    const Sym is_near = distances.To("Less", {b.Int(window > 0 ? window : INT64_MAX)});
    return Select(distances.To("GreaterEqual", {b.Int(0)}).To("LogicalAnd", {is_near}), scores,
                  Lowest(scores));
  });
  return {FromHeads(made.result), heads[1], heads[2]};
}

}  // namespace

void AddAttentionOps(OpTable& table) {
  table.AddMany("Attention", OpKind::kAccumulates, Attention);
  table.Add("RotaryEmbedding", [](const SourceNode& node) {
    return RotaryEmbedding(node, node[1], node[2], node.Optional(3));
  });
}

void AddFusedAttentionOps(OpTable& table) {
  table.AddMany("Attention", OpKind::kAccumulates, FusedAttention);
  table.AddMany("GroupQueryAttention", OpKind::kAccumulates, GroupQueryAttention);
  table.AddMany("MultiHeadAttention", OpKind::kAccumulates, MultiHeadAttention);
  table.AddMany("QAttention", QuantizedAttention);
  table.Add("RotaryEmbedding", FusedRotaryEmbedding);
}

}  // namespace graphtap::onnx
