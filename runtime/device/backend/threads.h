// These are our own kernels. A command has CountItems() independent items. Compute() does one of
// them, on a whole warp if UsesWarps(), and otherwise on one thread. Its Threads argument has:
//
//   uint32_t rank(), size()            which of the threads this is, and how many there are
//   float Load(Array, index)           void Store(Array, index, float)
//   int32_t LoadIndex(Address, index)
//   float AllReduce(Function, float)   combines a value from each thread, and gives all the result
//
// The CUDA plugin and the test device each supply a Threads class, and nothing else of these
// kernels.
#pragma once

#include <cfloat>

#include "runtime/device/backend/arithmetic.h"

namespace graphtap::gpu {

template <typename Work>
constexpr bool UsesWarps(const Work& /*work*/) {
  return false;
}
constexpr bool UsesWarps(const Reduce& reduce) { return reduce.by_warp; }
constexpr bool UsesWarps(const Rows& /*rows*/) { return true; }

template <typename Work>
constexpr uint32_t CountItems(const Work& work) {
  return work.count;
}
constexpr uint32_t CountItems(const Reduce& reduce) {
  return reduce.outer * reduce.chunks * reduce.inner;
}
constexpr uint32_t CountItems(const Rows& rows) { return rows.rows; }
constexpr uint32_t CountOutputs(const Geometry& g) {
  return g.batch * g.height.output * g.width.output * g.output_channels;
}
constexpr uint32_t CountItems(const Depthwise& conv) { return CountOutputs(conv.geometry); }
constexpr uint32_t CountItems(const Convolve& conv) { return CountOutputs(conv.geometry); }
constexpr uint32_t CountItems(const Pool& pool) { return CountOutputs(pool.geometry); }
constexpr uint32_t CountItems(const Gemm& gemm) {
  return gemm.problem.batch * gemm.problem.n * gemm.problem.m;
}

// Takes the last digit, in base `size`, off an index. Unsigned division is the cheaper on a GPU.
GRAPHTAP_ANYWHERE int32_t TakeDigit(uint32_t& index, int32_t size) {
  const uint32_t digit = index % static_cast<uint32_t>(size);
  index /= static_cast<uint32_t>(size);
  return static_cast<int32_t>(digit);
}

template <typename Threads>
GRAPHTAP_ANYWHERE void Compute(const Map& map, uint32_t item, Threads& threads) {
  std::array<int32_t, 4> at{};
  for (int axis = map.rank - 1; axis >= 0; --axis) {
    const int32_t index = axis == 0 ? static_cast<int32_t>(item) : TakeDigit(item, map.sizes[axis]);
    for (int k = 0; k < 4; ++k) at[k] += index * map.strides[k][axis];
  }
  std::array<float, 3> x{};
  for (int k = 0; k < 3; ++k) {
    if (map.arrays[k].address != 0) x[k] = threads.Load(map.arrays[k], at[k]);
  }
  const Formula& formula = map.formula;
  const float value = Apply(formula.function, formula.alpha, x[0], x[1], x[2]);
  threads.Store(map.arrays[Map::kOutput], at[Map::kOutput],
                Apply(formula.then, formula.alpha, value));
}

template <typename Threads>
GRAPHTAP_ANYWHERE void Compute(const Reduce& reduce, uint32_t item, Threads& threads) {
  uint32_t outer = item;
  const uint32_t inner = TakeDigit(outer, reduce.inner);
  const uint32_t begin = TakeDigit(outer, reduce.chunks) * reduce.chunk_length;
  const uint32_t length = reduce.length;
  const uint32_t end = begin + reduce.chunk_length < length ? begin + reduce.chunk_length : length;
  float total = NeutralFor(reduce.combine);
  for (uint32_t i = begin + threads.rank(); i < end; i += threads.size()) {
    float x = threads.Load(reduce.in, (outer * length + i) * reduce.inner + inner);
    if (reduce.before != Function::kIdentity) x = Apply(reduce.before, 0, x);
    total = Combine(reduce.combine, total, x);
  }
  total = threads.AllReduce(reduce.combine, total);
  if (threads.rank() == 0) threads.Store(reduce.out, item, total / reduce.divisor);
}

// Combines `term` of each element of a row.
template <typename Threads, typename Term>
GRAPHTAP_ANYWHERE float OverRow(const Rows& rows, uint32_t row, Threads& threads, Function combine,
                                Term term) {
  const uint32_t columns = rows.columns;
  float total = NeutralFor(combine);
  for (uint32_t i = threads.rank(); i < columns; i += threads.size()) {
    total = Combine(combine, total, term(threads.Load(rows.in, row * columns + i)));
  }
  return threads.AllReduce(combine, total);
}

template <typename Threads>
GRAPHTAP_ANYWHERE void Compute(const Rows& rows, uint32_t row, Threads& threads) {
  const uint32_t columns = rows.columns;
  const auto itself = [](float x) { return x; };
  if (rows.kind == Rows::Kind::kLayerNorm) {
    const auto count = static_cast<float>(columns);
    const float mean = OverRow(rows, row, threads, Function::kAdd, itself) / count;
    const auto square = [mean](float x) { return (x - mean) * (x - mean); };
    const float variance = OverRow(rows, row, threads, Function::kAdd, square) / count;
    const float inverse = 1 / sqrtf(variance + rows.epsilon);
    for (uint32_t i = threads.rank(); i < columns; i += threads.size()) {
      const float normal = (threads.Load(rows.in, row * columns + i) - mean) * inverse;
      threads.Store(rows.out, row * columns + i,
                    normal * threads.Load(rows.scale, i) + threads.Load(rows.offset, i));
    }
    return;
  }
  const float max = OverRow(rows, row, threads, Function::kMax, itself);
  const float sum =
      OverRow(rows, row, threads, Function::kAdd, [max](float x) { return expf(x - max); });
  const bool has_label = rows.kind == Rows::Kind::kCrossEntropy;
  const uint32_t label = has_label ? threads.LoadIndex(rows.labels, row) : columns;
  for (uint32_t i = threads.rank(); i < columns; i += threads.size()) {
    const float x = threads.Load(rows.in, row * columns + i) - max;
    if (i == label) threads.Store(rows.losses, row, logf(sum) - x);
    threads.Store(
        rows.out, row * columns + i,
        rows.kind == Rows::Kind::kLogSoftmax ? x - logf(sum) : expf(x) / sum - Truth(i == label));
  }
}

template <typename Threads>
GRAPHTAP_ANYWHERE void Compute(const Gather& gather, uint32_t item, Threads& threads) {
  uint32_t outer = item;
  const uint32_t inner = TakeDigit(outer, gather.inner);
  const uint32_t picked = threads.LoadIndex(gather.indices, TakeDigit(outer, gather.picks));
  threads.Store(gather.out, item,
                threads.Load(gather.in, (outer * gather.length + picked) * gather.inner + inner));
}

template <typename Threads>
GRAPHTAP_ANYWHERE void Compute(const Update& update, uint32_t item, Threads& threads) {
  const auto number = [&](int k) { return threads.Load({update.operands[k], update.type}, 0); };
  const auto element = [&](int k) { return threads.Load({update.operands[k], update.type}, item); };
  const auto set = [&](int k, float value) {
    threads.Store({update.operands[k], update.type}, item, value);
    return value;
  };
  const auto decay = [&](int k, float towards, float rate) {
    return set(k, element(k) + (towards - element(k)) * (1 - rate));
  };
  float descent = 0;
  if (update.rule == Update::Rule::kDescent) {  // var alpha delta
    descent = element(2) * number(1);
  } else if (update.rule == Update::Rule::kMomentum) {  // var accum lr grad momentum
    const float accum = set(1, element(1) * number(4) + element(3));
    descent = (update.option ? element(3) + accum * number(4) : accum) * number(2);
  } else if (update.rule == Update::Rule::kKerasMomentum) {  // var accum lr grad momentum
    const float step = element(3) * number(2);
    const float accum = set(1, element(1) * number(4) - step);
    descent = update.option ? step - accum * number(4) : -accum;
  } else if (update.rule == Update::Rule::kAdam) {
    // var m v beta1_power beta2_power lr beta1 beta2 epsilon grad
    const float grad = element(9);
    const float m = decay(1, grad, number(6));
    const float v = decay(2, grad * grad, number(7));
    const float rate = number(5) * sqrtf(1 - number(4)) / (1 - number(3));
    const float direction = update.option ? grad * (1 - number(6)) + number(6) * m : m;
    descent = direction * rate / (sqrtf(v) + number(8));
  } else if (update.rule == Update::Rule::kAdagrad) {  // var accum lr [epsilon] grad
    const bool has_epsilon = update.operands[4] != 0;
    const float grad = element(has_epsilon ? 4 : 3);
    const float accum = update.option ? set(1, element(1) + grad * grad) : element(1);
    descent = grad * number(2) / (sqrtf(accum) + (has_epsilon ? number(3) : 0));
  } else {  // var ms mom lr rho momentum epsilon grad
    const float grad = element(7);
    const float square = decay(1, grad * grad, number(4));
    descent = set(2, element(2) * number(5) + grad * number(3) / sqrtf(square + number(6)));
  }
  set(0, element(0) - descent);
}

// Calls `visit(pixel, position)` for each position of an output pixel's window that falls inside
// the input.
template <typename Visit>
GRAPHTAP_ANYWHERE void ForEachPosition(const Geometry& g, uint32_t output_pixel, Visit visit) {
  uint32_t image = output_pixel;
  const int32_t left = TakeDigit(image, g.width.output) * g.width.stride - g.width.pad;
  const int32_t top = TakeDigit(image, g.height.output) * g.height.stride - g.height.pad;
  for (int32_t i = 0; i < g.height.size; ++i) {
    const int32_t y = top + i * g.height.dilation;
    for (int32_t j = 0; j < g.width.size; ++j) {
      const int32_t x = left + j * g.width.dilation;
      if (y < 0 || y >= g.height.input || x < 0 || x >= g.width.input) continue;
      visit((image * g.height.input + y) * g.width.input + x, i * g.width.size + j);
    }
  }
}

template <typename Threads>
GRAPHTAP_ANYWHERE void Compute(const Depthwise& conv, uint32_t item, Threads& threads) {
  const Geometry& g = conv.geometry;
  uint32_t output_pixel = item;
  const uint32_t output_channel = TakeDigit(output_pixel, g.output_channels);
  const uint32_t channel = output_channel / (g.output_channels / g.channels);
  float sum = 0;
  ForEachPosition(g, output_pixel, [&](uint32_t pixel, uint32_t position) {
    sum += threads.Load({conv.in, g.type}, pixel * g.channels + channel) *
           threads.Load({conv.filter, g.type}, position * g.output_channels + output_channel);
  });
  if (conv.bias != 0) sum += threads.Load({conv.bias, g.type}, output_channel);
  if (conv.residual != 0) sum += threads.Load({conv.residual, g.type}, item);
  threads.Store({conv.out, g.type}, item, Apply(conv.activation.then, conv.activation.alpha, sum));
}

template <typename Threads>
GRAPHTAP_ANYWHERE void Compute(const Unfold& unfold, uint32_t item, Threads& threads) {
  const Geometry& g = unfold.geometry;
  uint32_t image = item;
  const int32_t channel = TakeDigit(image, g.channels);
  int32_t x = TakeDigit(image, g.width.size) * g.width.dilation - g.width.pad;
  int32_t y = TakeDigit(image, g.height.size) * g.height.dilation - g.height.pad;
  x += TakeDigit(image, g.width.output) * g.width.stride;
  y += TakeDigit(image, g.height.output) * g.height.stride;
  const bool is_inside = y >= 0 && y < g.height.input && x >= 0 && x < g.width.input;
  const uint32_t pixel = (image * g.height.input + y) * g.width.input + x;
  threads.Store({unfold.out, g.type}, item,
                is_inside ? threads.Load({unfold.in, g.type}, pixel * g.channels + channel) : 0);
}

template <typename Threads>
GRAPHTAP_ANYWHERE void Compute(const Pool& pool, uint32_t item, Threads& threads) {
  const Geometry& g = pool.geometry;
  uint32_t output_pixel = item;
  const uint32_t channel = TakeDigit(output_pixel, g.channels);
  const bool is_mean = pool.rule == Pool::Rule::kMean;
  const bool skips_nan = !is_mean && pool.rule != Pool::Rule::kMaximum;
  const Function combine = is_mean ? Function::kAdd : Function::kMax;
  const float lowest = g.type == Type::kHalf ? -65504 : -FLT_MAX;
  float total = skips_nan ? lowest : NeutralFor(combine);
  int32_t count = 0;
  ForEachPosition(g, output_pixel, [&](uint32_t pixel, uint32_t /*position*/) {
    const float x = threads.Load({pool.in, g.type}, pixel * g.channels + channel);
    total = skips_nan ? fmaxf(total, x) : Combine(combine, total, x);
    ++count;
  });
  const bool has_padding = count < g.height.size * g.width.size;
  if (pool.rule == Pool::Rule::kLargestOrPadding && has_padding) total = fmaxf(total, 0);
  threads.Store({pool.out, g.type}, item, is_mean ? total / static_cast<float>(count) : total);
}

template <typename Threads>
GRAPHTAP_ANYWHERE void Compute(const Convolve& conv, uint32_t item, Threads& threads) {
  const Geometry& g = conv.geometry;
  uint32_t output_pixel = item;
  const uint32_t output_channel = TakeDigit(output_pixel, g.output_channels);
  const uint32_t depth = g.channels / g.groups;
  const uint32_t first_channel = output_channel / (g.output_channels / g.groups) * depth;
  const uint32_t first_position = output_channel * g.height.size * g.width.size;
  float sum = 0;
  ForEachPosition(g, output_pixel, [&](uint32_t pixel, uint32_t position) {
    for (uint32_t i = 0; i < depth; ++i) {
      sum += threads.Load({conv.in, g.type}, pixel * g.channels + first_channel + i) *
             threads.Load({conv.filter, g.type}, (first_position + position) * depth + i);
    }
  });
  threads.Store({conv.out, g.type}, item, sum);
}

// Where an element of op(X) is stored.
GRAPHTAP_ANYWHERE int64_t IndexIn(const Gemm::Operand& x, int64_t matrix, int64_t row,
                                  int64_t column) {
  return matrix * x.batch_stride +
         (x.is_transposed ? row * x.leading + column : column * x.leading + row);
}

template <typename Threads>
GRAPHTAP_ANYWHERE void Compute(const Gemm& gemm, uint32_t item, Threads& threads) {
  const Gemm::Problem& p = gemm.problem;
  uint32_t matrix = item;
  const int32_t row = TakeDigit(matrix, p.m);
  const int32_t column = TakeDigit(matrix, p.n);
  float sum = 0;
  for (int32_t i = 0; i < p.k; ++i) {
    sum += threads.Load({gemm.a, p.type}, IndexIn(p.a, matrix, row, i)) *
           threads.Load({gemm.b, p.type}, IndexIn(p.b, matrix, i, column));
  }
  if (gemm.c != 0) sum += threads.Load({gemm.c, p.type}, item);
  if (gemm.bias != 0) sum += threads.Load({gemm.bias, p.type}, row);
  threads.Store({gemm.d, p.type}, item,
                p.applies_gelu_tanh ? Apply(Function::kGeluTanh, 0, sum) : sum);
}

}  // namespace graphtap::gpu
