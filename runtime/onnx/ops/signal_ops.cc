// Fourier transforms, windows and mel filters. In ONNX a signal has a last axis of 1 if it is real,
// and of 2 if it is complex.

#include <numbers>

#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

Sym ToComplex(const SourceNode& node, const Sym& signal) {
  return Fitted(node, signal.As(DType::kDouble), node.b.Int(-1), node.b.Int(2))
      .To("Bitcast", {}, {{"type", DType::kComplex128}});
}

Sym FromComplex(const Sym& spectrum, DType dtype) {
  return spectrum.To("Bitcast", {}, {{"type", DType::kDouble}}).As(dtype);
}

Sym Dft(const SourceNode& node, const Sym& given_axis) {
  Builder& b = node.b;
  const bool is_inverse = node.Int("inverse", 0) != 0;
  const bool is_one_sided = node.Int("onesided", 0) != 0;
  const Sym last = b.Int(-1);
  const Sym signal = ToComplex(node, node[0]);
  const Sym axis = given_axis + given_axis.To("Less", {b.Int(0)}).As(DType::kInt64);
  const Sym swap = node.Plan("_SwapWithLast", signal, {axis})[0];
  const Sym lines = signal.To("Transpose", {swap});
  Sym length = is_inverse && is_one_sided ? (lines.Dim(-1) - 1) * 2 : lines.Dim(-1);
  if (node.Optional(1)) length = node[1].Scalar().As(DType::kInt64);
  if (is_inverse && is_one_sided) {
    const Sym real =
        Fitted(node, lines, last, length / 2 + 1)
            .To("IRFFT", {length.As(DType::kInt32).Flat()}, {{"Treal", DType::kDouble}});
    return real.To("Transpose", {swap}).Expanded(-1).As(node[0].dtype).WithRank(node[0].rank);
  }
  Sym result = Fitted(node, lines, last, length).To(is_inverse ? "IFFT" : "FFT");
  if (is_one_sided) result = Fitted(node, result, last, length / 2 + 1);
  return FromComplex(result.To("Transpose", {swap}), node[0].dtype).WithRank(node[0].rank);
}

Sym Stft(const SourceNode& node) {
  Builder& b = node.b;
  const Sym signal = node[0].ReshapedTo({node[0].Dim(0), node[0].Dim(1), b.Int(-1)});
  const Sym step = node[1].Scalar().As(DType::kInt64);
  Sym length = node.Optional(2) ? node[2].Dim(0) : signal.Dim(1);
  if (node.Optional(3)) length = node[3].Scalar().As(DType::kInt64);
  const Sym starts = b.Count((signal.Dim(1) - length).To("FloorDiv", {step}) + 1) * step;
  Sym frames = signal.Gathered(starts.Expanded(1) + b.Count(length), 1);
  if (node.Optional(2)) frames = frames * node[2].Expanded(1);
  return node.Apply("DFT", {frames}, {{"onesided", node.Int("onesided", 1)}})[0].WithRank(4);
}

// The window is a sum of cosines with these weights, and alternating signs.
Sym CosineWindow(std::array<double, 3> weights, const SourceNode& node) {
  const Sym size = node[0].Scalar().As(DType::kInt64);
  const Sym period = (node.Int("periodic", 1) != 0 ? size : size - 1).As(DType::kDouble);
  const Sym angles = node.b.Count(size).As(DType::kDouble) * (2 * std::numbers::pi) / period;
  return (angles.To("Cos") * -weights[1] + (angles * 2).To("Cos") * weights[2] + weights[0])
      .As(node.Type("output_datatype", {.dtype = DType::kFloat}).dtype);
}

// Each filter is a triangle over three edges, which are rounded down to whole bins.
Sym MelWeightMatrix(const SourceNode& node) {
  Builder& b = node.b;
  const auto real = [&](size_t index) { return node[index].Scalar().As(DType::kDouble); };
  const auto count = [&](const Sym& end) {
    return b.Count(end.As(DType::kInt64)).As(DType::kDouble);
  };
  const Sym low = (real(3) / 700).To("Log1p");
  const Sym mel_step = ((real(4) / 700).To("Log1p") - low) / (real(0) + 2);
  const auto edges = [&](double shift) {
    const Sym hertz = ((count(real(0)) + shift) * mel_step + low).To("Expm1") * 700;
    return (hertz * (real(1) + 1) / real(2)).To("Floor");
  };
  const Sym bins = count(real(1) / 2 + 1).Expanded(1);
  const Sym peaks = edges(1);
  const auto slope = [&](const Sym& foot) {
    return (bins - foot).To("DivNoNan", {peaks - foot}).To("Maximum", {bins.Like(0)});
  };
  const Sym sides = Select(bins.To("Less", {peaks}), slope(edges(0)), slope(edges(2)));
  return Select(bins.To("Equal", {peaks}), bins.Like(1), sides)
      .As(node.Type("output_datatype", {.dtype = DType::kFloat}).dtype);
}

}  // namespace

void AddSignalOps(OpTable& table) {
  using Weights = std::array<double, 3>;
  table.Add("BlackmanWindow", std::bind_front(CosineWindow, Weights{0.42, 0.5, 0.08}));
  table.Add("HammingWindow", std::bind_front(CosineWindow, Weights{25.0 / 46, 21.0 / 46, 0}));
  table.Add("HannWindow", std::bind_front(CosineWindow, Weights{0.5, 0.5, 0}));
  table.Add({"DFT", 17},
            [](const SourceNode& node) { return Dft(node, node.b.Int(node.Int("axis", 1))); });
  table.Add({"DFT", 20}, [](const SourceNode& node) {
    return Dft(node, node.Optional(2) ? node[2].Scalar() : node.b.Int(-2));
  });
  table.Add("MelWeightMatrix", MelWeightMatrix);
  table.Add("STFT", Stft);
}

}  // namespace graphtap::onnx
