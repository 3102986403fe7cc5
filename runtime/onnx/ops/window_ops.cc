// Convolutions, pooling and resizing. The kernels want their channels last, so these ops transpose
// on the way in and out, and the layout pass then cancels the transposes between them.

#include <numeric>

#include "base/status.h"
#include "runtime/graph/hints.h"
#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

using List = std::vector<int64_t>;

constexpr int64_t kMaxFigure = std::numeric_limits<int32_t>::max();

// `paddings` has the amounts before and after each axis in turn.
Sym Padded(const Sym& x, const List& paddings) {
  if (std::ranges::max(paddings) == 0) return x;
  Builder& b = *x.builder;
  return x.To("Pad", {b.Ints({paddings.begin(), paddings.end()}).Reshaped(b.Ints({-1, 2}))});
}

// The attributes of a window. One in a single dimension is made two, with a height of 1.
class Sliding {
 public:
  Sliding(const SourceNode& node, int64_t dimensions)
      : call_(node),
        is_line_(dimensions == 1),
        rank_(dimensions == 3 ? 3 : 2),
        auto_pad_(node.String("auto_pad", "NOTSET")) {
    if (dimensions < 1 || dimensions > 3) node.Refuse("a window in other than 1 to 3 dimensions");
  }

  // Reads one number for each dimension, or `times` numbers for each.
  Shape Read(const std::string& name, int64_t otherwise, int64_t times = 1) const {
    Shape values = call_.Ints(name, Shape(times * (is_line_ ? 1 : rank_), otherwise));
    for (size_t i = 0; is_line_ && i < values.size(); i += 2)
      values.insert(values.begin() + i, otherwise);
    const auto is_sane = [](int64_t value) { return value >= 0 && value <= kMaxFigure; };
    if (std::ssize(values) == times * rank_ && std::ranges::all_of(values, is_sane)) return values;
    call_.b.Fail(InvalidArgument("the attribute '", name, "' does not fit the window: it needs ",
                                 times, " number(s) a dimension, from 0 to ", kMaxFigure));
    return Shape(times * rank_, otherwise);
  }

  // Reads a list as TensorFlow has it, with entries for the batch and the channels.
  List ReadAll(const std::string& name) const {
    const Shape values = Read(name, 1);
    List all(rank_ + 2, 1);
    std::ranges::copy(values, all.begin() + 1);
    return all;
  }

  // Returns the padding before and after each axis in turn, with the batch and the channels.
  List Paddings() const {
    const Shape pads = auto_pad_ == "NOTSET" ? Read("pads", 0, 2) : Shape(2 * rank_, 0);
    List all(2 * (rank_ + 2));
    for (int64_t i = 0; i < 2 * rank_; ++i) all[2 + 2 * (i % rank_) + i / rank_] = pads[i];
    return all;
  }

  // A line gains its height inside the transposes, so that those of two layers can cancel.
  Sym ToImage(const Sym& x) const {
    return is_line_ ? x.Transposed({0, 2, 1}).To("ExpandDims", {call_.b.Int(1)}).WithRank(4)
                    : x.Transposed(Joined({0}, {1}));
  }
  Sym ToFilter(const Sym& w) const { return Lifted(w).Transposed(Joined({}, {1, 0})); }

  Sym FromImage(const Sym& image) const {
    if (is_line_) return image.To("Squeeze", {}, {{"squeeze_dims", List{1}}}).Transposed({0, 2, 1});
    Shape order = {0, rank_ + 1};
    for (int64_t i = 1; i <= rank_; ++i) order.push_back(i);
    return image.Transposed(order);
  }

  // Returns the spatial sizes of an image (from 1) or a filter (from 0).
  Sym Extent(const Sym& x, int64_t first) const {
    return x.Sizes().To("Slice", {call_.b.Ints({first}), call_.b.Ints({rank_})});
  }

  Sym Span(const Sym& filter) const {
    return (Extent(filter, 0) - 1) * call_.b.Ints(Read("dilations", 1)) + 1;
  }

  // Pads the spatial axes with zeros, or cuts them.
  Sym Adjusted(const Sym& image, const Sym& before, const Sym& after) const {
    Shape axes(rank_);
    std::iota(axes.begin(), axes.end(), 1);
    return PadOrCut(call_, image, call_.b.Concat({before, after}), call_.b.Ints(axes),
                    [](const Sym& x, const Sym& paddings) { return x.To("Pad", {paddings}); });
  }

  int64_t rank() const { return rank_; }
  const std::string& auto_pad() const { return auto_pad_; }

 private:
  Sym Lifted(const Sym& x) const { return is_line_ ? x.To("ExpandDims", {call_.b.Int(2)}) : x; }

  Shape Joined(Shape before, const Shape& after) const {
    for (int64_t i = 0; i < rank_; ++i) before.push_back(2 + i);
    before.insert(before.end(), after.begin(), after.end());
    return before;
  }

  const SourceNode& call_;
  const bool is_line_;
  const int64_t rank_;
  const std::string auto_pad_;
};

int64_t CountDimensions(const SourceNode& node) {
  if (node.Find("kernel_shape") != nullptr) return std::ssize(node.Ints("kernel_shape"));
  return std::max(node[0].rank, node[1].rank) - 2;
}

Sym Finish(const SourceNode& node, const Sliding& sliding, const Sym& image) {
  return sliding.FromImage(node.Optional(2) ? image.To("BiasAdd", {node[2]}) : image);
}

Sym Conv(const SourceNode& node) {
  Builder& b = node.b;
  const Sliding sliding(node, CountDimensions(node));
  Sym image = sliding.ToImage(node[0]);
  const Sym filter = sliding.ToFilter(node[1]);
  Attrs attrs = {{"strides", sliding.ReadAll("strides")},
                 {"dilations", sliding.ReadAll("dilations")},
                 {"padding", sliding.auto_pad() == "SAME_UPPER" ? "SAME" : "VALID"}};
  if (sliding.auto_pad() == "SAME_LOWER") {
    const Sym size = sliding.Extent(image, 1);
    const Sym stride = b.Ints(sliding.Read("strides", 1));
    const Sym total =
        ((size - 1) / stride * stride + sliding.Span(filter) - size).To("Maximum", {b.Int(0)});
    image = sliding.Adjusted(image, total - total / 2, total / 2);
  } else if (sliding.rank() == 3) {
    image = Padded(image, sliding.Paddings());
  } else if (std::ranges::max(sliding.Paddings()) > 0) {
    attrs["padding"] = "EXPLICIT";
    attrs["explicit_paddings"] = sliding.Paddings();
  }
  if (sliding.rank() == 3) return Finish(node, sliding, image.To("Conv3D", {filter}, attrs));
  const int64_t groups = node.Int("group", 1);
  const Shape sizes = node[1].KnownSizes().value_or(Shape());
  if (groups == 1 || sizes.size() < 2 || sizes[1] != 1)
    return Finish(node, sliding, image.To("Conv2D", {filter}, attrs));
  const Sym by_channel =
      filter.Reshaped(b.Concat({sliding.Extent(filter, 0), b.Ints({groups, -1})}));
  return Finish(node, sliding, image.To("DepthwiseConv2dNative", {by_channel}, attrs));
}

// Computes all that the input reaches, and then cuts the padding off.
Sym ConvTranspose(const SourceNode& node) {
  Builder& b = node.b;
  const Sliding sliding(node, CountDimensions(node));
  const Sym image = sliding.ToImage(node[0]);
  const Sym filter = sliding.ToFilter(node[1]);
  const Sym stride = b.Ints(sliding.Read("strides", 1));
  const Sym reach = (sliding.Extent(image, 1) - 1) * stride + sliding.Span(filter);
  const Sym channels = filter.Dim(-2) * b.Int(node.Int("group", 1));
  const Sym sizes = b.Concat({b.Op("Pack", {image.Dim(0)}), reach, b.Op("Pack", {channels})});
  const Sym whole = b.Op(sliding.rank() == 3 ? "Conv3DBackpropInputV2" : "Conv2DBackpropInput",
                         {sizes.As(DType::kInt32), filter, image},
                         {{"strides", sliding.ReadAll("strides")},
                          {"dilations", sliding.ReadAll("dilations")},
                          {"padding", "VALID"}});
  const Sym extra = b.Ints(sliding.Read("output_padding", 0));
  const Shape pads =
      sliding.auto_pad() == "NOTSET" ? sliding.Read("pads", 0, 2) : Shape(2 * sliding.rank(), 0);
  Sym before = b.Ints({pads.begin(), pads.begin() + sliding.rank()});
  Sym after = b.Ints({pads.begin() + sliding.rank(), pads.end()});
  const bool has_shape = node.Find("output_shape") != nullptr;
  if (has_shape || sliding.auto_pad().starts_with("SAME")) {
    const Sym total =
        reach + extra -
        (has_shape ? b.Ints(sliding.Read("output_shape", 1)) : sliding.Extent(image, 1) * stride);
    const Sym cut = total.To("Maximum", {b.Int(0)});
    before = sliding.auto_pad() == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
    after = total - before;
  }
  return Finish(node, sliding, sliding.Adjusted(whole, before.To("Neg"), extra - after));
}

// TensorFlow's AvgPool takes no amounts of padding. So this divides the mean of the padded image by
// that of a mask, which is 1 wherever a position counts. `paddings` has the node's, and more for
// rounding up.
Sym AveragePadded(const SourceNode& node, const Sliding& sliding, const List& paddings,
                  const Attrs& attrs) {
  const Sym image = sliding.ToImage(node[0]);
  Sym mean = Padded(image, paddings).To("AvgPool", {}, attrs);
  const List counted =
      node.Int("count_include_pad", 0) != 0 ? sliding.Paddings() : List(paddings.size());
  if (counted == paddings) return mean;
  List rest = paddings;
  Shape margins(paddings.size() / 2);
  for (size_t i = 0; i < rest.size(); ++i) {
    rest[i] -= counted[i];
    margins[i / 2] += counted[i];
  }
  Builder& b = node.b;
  const Sym sizes = b.Concat({b.Ints({1}), sliding.Extent(image, 1), b.Ints({1})});
  const Sym ones = (sizes + b.Ints(margins)).To("Fill", {image.Like(1)});
  const Sym window_size =
      b.Ints(sliding.Read("kernel_shape", 1)).To("Prod", {b.Int(0)}).As(image.dtype);
  return mean *
         (window_size / (Padded(ones, rest).To("AvgPool", {}, attrs) * window_size).To("Round"));
}

// Returns nothing if TensorFlow's poolings cannot do it.
Sym PoolAsTensorFlow(const std::string& op, const SourceNode& node) {
  const int64_t dimensions = std::ssize(node.Ints("kernel_shape"));
  if (op == "LpPool" || dimensions > 2 || node.output_count > 1) return {};
  const Sliding sliding(node, dimensions);
  const bool is_average = op == "AveragePool";
  const bool is_same = sliding.auto_pad() == "SAME_UPPER";
  if (sliding.Read("dilations", 1) != Shape{1, 1} || sliding.auto_pad() == "SAME_LOWER" ||
      (is_same && node.Int("count_include_pad", 0) != 0)) {
    return {};
  }
  const List sizes = sliding.ReadAll("kernel_shape");
  const List strides = sliding.ReadAll("strides");
  Attrs attrs = {{"ksize", sizes}, {"strides", strides}, {"padding", is_same ? "SAME" : "VALID"}};
  List paddings = sliding.Paddings();
  const bool rounds_up = node.Int("ceil_mode", 0) != 0 && sliding.auto_pad() == "NOTSET";
  for (size_t i = 0; i < paddings.size(); ++i) {
    if (rounds_up && i % 2 == 1) paddings[i] += strides[i / 2] - 1;
    if (paddings[i] >= sizes[i / 2]) return {};
  }
  if (is_average) return sliding.FromImage(AveragePadded(node, sliding, paddings, attrs));
  // ONNX Runtime keeps or drops a NaN by its place in the window, so none is hidden here.
  attrs[kKeepsNanHint] = true;
  if (std::ranges::max(paddings) > 0) {
    attrs["padding"] = "EXPLICIT";
    attrs["explicit_paddings"] = paddings;
  }
  return sliding.FromImage(sliding.ToImage(node[0]).To("MaxPool", {}, attrs));
}

Syms Pool(const std::string& op, const SourceNode& node) {
  if (const Sym result = PoolAsTensorFlow(op, node)) return {result};
  constexpr int64_t kInt = 0;
  Attrs attrs = node.PassOn({{"auto_pad", ""},
                             {"ceil_mode", kInt},
                             {"count_include_pad", kInt},
                             {"dilations", List()},
                             {"kernel_shape", List()},
                             {"p", kInt},
                             {"pads", List()},
                             {"storage_order", kInt},
                             {"strides", List()}});
  attrs["kind"] = op;
  Syms results = node.b.Ops("_Pool", {node[0]}, attrs);
  results[0] = results[0].WithRank(node[0].rank);
  return results;
}

Sym Resize(bool is_upsample, const SourceNode& node) {
  Builder& b = node.b;
  constexpr int64_t kInt = 0;
  Attrs attrs = node.PassOn({{"antialias", kInt},
                             {"axes", List()},
                             {"coordinate_transformation_mode", ""},
                             {"cubic_coeff_a", 0.0F},
                             {"exclude_outside", kInt},
                             {"extrapolation_value", 0.0F},
                             {"keep_aspect_ratio_policy", ""},
                             {"mode", ""},
                             {"nearest_mode", ""}});
  Syms settings = {node.Optional(1), node.Optional(2), node.Optional(3)};
  if (is_upsample || node.opset < 11) {
    settings = {{}, node.Optional(1), {}};
    attrs["coordinate_transformation_mode"] = "asymmetric";
    attrs["nearest_mode"] = "floor_or_ceil";
  }
  if (const auto* const scales = node.Find("scales")) {
    Syms each;
    for (const float scale : scales->floats()) each.push_back(b.Const(Tensor::Scalar(scale)));
    settings[1] = b.Op("Pack", each);
  }
  for (Sym& setting : settings) setting = (setting ? setting : b.Ints({})).As(DType::kDouble);
  return node[0].To("_Resize", settings, attrs).WithRank(node[0].rank);
}

}  // namespace

void AddWindowOps(OpTable& table) {
  table.Add("Conv", Conv);
  table.Add("ConvTranspose", ConvTranspose);
  table.AddMany("AveragePool", OpKind::kAccumulates, std::bind_front(Pool, "AveragePool"));
  table.AddMany({"LpPool", 2}, std::bind_front(Pool, "LpPool"));
  table.AddMany("MaxPool", std::bind_front(Pool, "MaxPool"));
  table.Add("Resize", std::bind_front(Resize, false));
  table.Add({"Upsample", 7}, std::bind_front(Resize, true));
}

}  // namespace graphtap::onnx
