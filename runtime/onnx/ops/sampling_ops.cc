// Ops that read or write an image at computed places, and that choose among boxes.

#include <cmath>

#include <absl/strings/strip.h>

#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

Sym GridSample(const SourceNode& node) {
  // Before opset 20, the modes were "bilinear" and "bicubic".
  const std::string mode(absl::StripPrefix(node.String("mode", "linear"), "bi"));
  return node[0]
      .To("_GridSample", {node[1]},
          {{"mode", mode},
           {"padding_mode", node.String("padding_mode", "zeros")},
           {"coordinates", node.Int("align_corners", 0) != 0 ? "corners" : "edges"}})
      .WithRank(node[0].rank);
}

Sym AffineGrid(const SourceNode& node) {
  Builder& b = node.b;
  const Sym points =
      node[1].To("_GridPoints", {}, {{"align_corners", node.Int("align_corners", 0) != 0}});
  const Sym moved = points.As(node[0].dtype).To("BatchMatMulV2", {node[0]}, {{"adj_y", true}});
  const Sym extent = node[1].To("Slice", {b.Ints({2}), b.Ints({-1})});
  return moved.Reshaped(b.Concat({node[0].Dim(0).Flat(), extent, node[0].Dim(1).Flat()}))
      .WithRank(Length(node[1]));
}

// Samples the image at each position of each window, and multiplies those columns by the weights.
Sym DeformConv(const SourceNode& node) {
  Builder& b = node.b;
  const Shape strides = node.Ints("strides", {1, 1});
  const Shape dilations = node.Ints("dilations", {1, 1});
  const Shape pads = node.Ints("pads", {0, 0, 0, 0});
  if (strides.size() != 2 || dilations.size() != 2 || pads.size() != 4 || node[1].rank > 4)
    return node.Refuse("a window in other than 2 dimensions");
  const Sym x = node[0];
  const Sym weights = node[1];
  const Sym rest = b.Int(-1);
  const Sym images = x.Dim(0) * b.Int(node.Int("offset_group", 1));
  const Sym rows = node[2].Dim(2);
  const Sym columns = node[2].Dim(3);
  const Syms offsets =
      b.Ops("Unpack",
            {node[2].ReshapedTo({images, weights.Dim(2), weights.Dim(3), b.Int(2), rows, columns})},
            {{"num", int64_t{2}}, {"axis", int64_t{3}}});
  const auto places = [&](int64_t axis, const Shape& in_window, const Shape& in_output) {
    const Sym within =
        (b.Count(weights.Dim(2 + axis)) * b.Int(dilations[axis])).Reshaped(b.Ints(in_window));
    const Sym starts =
        (b.Count(node[2].Dim(2 + axis)) * b.Int(strides[axis])).Reshaped(b.Ints(in_output));
    return offsets[axis] + (within + starts - b.Int(pads[axis])).As(x.dtype);
  };
  const Sym grid = b.Op("Pack", {places(1, {-1, 1, 1}, {-1}), places(0, {-1, 1, 1, 1}, {-1, 1})},
                        {{"axis", int64_t{-1}}});
  Sym samples = x.ReshapedTo({images, rest, x.Dim(2), x.Dim(3)})
                    .To("_GridSample", {grid.ReshapedTo({images, rest, columns, b.Int(2)})},
                        {{"coordinates", "pixels"}});
  if (node.Optional(4)) samples = samples * node[4].ReshapedTo({images, b.Int(1), rest, columns});
  const Sym groups = b.Int(node.Int("group", 1));
  const Sym result =
      weights.ReshapedTo({groups, weights.Dim(0) / groups, rest})
          .To("BatchMatMulV2", {samples.ReshapedTo({x.Dim(0), groups, rest, rows * columns})})
          .ReshapedTo({x.Dim(0), weights.Dim(0), rows, columns});
  return node.Optional(3) ? result + node.Along(node[3], result, 1) : result;
}

Sym RoiAlign(const SourceNode& node) {
  constexpr int64_t kInt = 0;
  Attrs attrs = node.PassOn({{"mode", ""},
                             {"output_height", kInt},
                             {"output_width", kInt},
                             {"sampling_ratio", kInt},
                             {"spatial_scale", 0.0F}});
  attrs["half_pixel"] = node.String("coordinate_transformation_mode",
                                    node.opset < 16 ? "" : "half_pixel") == "half_pixel";
  return node[0].To("_RoiAlign", {node[1], node[2]}, attrs).WithRank(4);
}

Sym NonMaxSuppression(const SourceNode& node) {
  Builder& b = node.b;
  Sym boxes = node[0];
  if (node.Int("center_point_box", 0) != 0) {
    const Syms halves = node.Apply("Split", {boxes}, {{"axis", int64_t{-1}}}, 2);
    boxes = b.Concat({halves[0] - halves[1] / 2, halves[0] + halves[1] / 2}, -1);
  }
  const auto scalar = [&](size_t index, const Sym& otherwise) {
    return node.Optional(index) ? node[index].Scalar() : otherwise;
  };
  const Sym count = scalar(2, b.Int(0)).To("Maximum", {b.Int(0)});
  return boxes
      .To("_SuppressByClass",
          {node[1], count, scalar(3, boxes.Like(0)), scalar(4, boxes.Like(-HUGE_VAL))})
      .WithRank(2);
}

Sym Col2Im(const SourceNode& node) {
  Builder& b = node.b;
  const Sym x = node[0];
  const Sym places =
      node[1].To("_WindowPlaces", {node[2], b.Ints(node.Ints("strides")),
                                   b.Ints(node.Ints("dilations")), b.Ints(node.Ints("pads"))});
  const Sym channels = x.Dim(1) / places.Dim(0);
  return x.ReshapedTo({x.Dim(0) * channels, places.Dim(0), x.Dim(2)})
      .Transposed({1, 2, 0})
      .To("UnsortedSegmentSum", {places, node[1].Reduced("Prod", 0)})
      .Transposed({1, 0})
      .Reshaped(b.Concat({b.Op("Pack", {x.Dim(0), channels}), node[1]}));
}

Sym MaxUnpool(const SourceNode& node) {
  Builder& b = node.b;
  const Sym x = node[0];
  Sym sizes = node.Optional(2);
  if (!sizes) {
    const Shape window = node.Ints("kernel_shape");
    const auto whole = [&](int64_t first, const Sym& spatial) {
      return b.Concat({b.Ints({first, first}), spatial});
    };
    const Sym pads = b.Ints(node.Ints("pads", Shape(2 * window.size(), 0)))
                         .Reshaped(b.Ints({2, -1}))
                         .Reduced("Sum", 0);
    sizes = (x.Sizes() - 1) * whole(1, b.Ints(node.Ints("strides", Shape(window.size(), 1)))) +
            whole(1, b.Ints(window) - pads);
  }
  return sizes.Reduced("Prod", 0, true)
      .To("Fill", {x.Like(0)})
      .To("TensorScatterUpdate", {node[1].Flat().Expanded(1), x.Flat()})
      .Reshaped(sizes)
      .WithRank(x.rank);
}

Sym ImageDecoder(const SourceNode& node) {
  const std::string format = node.String("pixel_format", "RGB");
  const Sym image =
      node[0]
          .To("_BytesAsString")
          .To("DecodeImage", {}, {{"channels", int64_t{3}}, {"expand_animations", false}})
          .WithRank(3);
  if (format != "Grayscale")
    return format == "BGR" ? image.To("ReverseV2", {node.b.Ints({2})}) : image;
  const Sym luma =
      node.b.Const(Tensor::Of<float>({3}, {0.299F, 0.587F, 0.114F}));  // As in ITU-R BT.601.
  return (image.As(DType::kFloat) * luma).Reduced("Sum", 2, true).To("Round").As(DType::kUint8);
}

}  // namespace

void AddSamplingOps(OpTable& table) {
  table.Add("AffineGrid", AffineGrid);
  table.Add("Col2Im", OpKind::kAccumulates, Col2Im);
  table.Add("DeformConv", OpKind::kAccumulates, DeformConv);
  table.Add("GridSample", OpKind::kAccumulates, GridSample);
  table.Add("ImageDecoder", ImageDecoder);
  table.Add("MaxRoiPool", OpKind::kAccumulates, [](const SourceNode& node) {
    const Attrs attrs =
        node.PassOn({{"pooled_shape", std::vector<int64_t>()}, {"spatial_scale", 0.0F}});
    return node[0].To("_MaxRoiPool", {node[1]}, attrs).WithRank(4);
  });
  table.Add("MaxUnpool", OpKind::kMovesElements, MaxUnpool);
  table.Add("NonMaxSuppression", OpKind::kAccumulates, NonMaxSuppression);
  table.Add("RoiAlign", OpKind::kAccumulates, RoiAlign);
}

}  // namespace graphtap::onnx
