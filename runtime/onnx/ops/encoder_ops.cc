// The ops of ai.onnx.ml that prepare features and present results.

#include <cmath>
#include <numeric>

#include "base/status.h"
#include "runtime/onnx/ops/families.h"
#include "runtime/tensor/types.h"

namespace graphtap::onnx {
namespace {

// Returns the place of each element among the keys, or -1.
Sym PlacesIn(const Sym& keys, const Sym& x) {
  return keys.To("_Find", {x.As(keys.dtype)}).WithRank(x.rank);
}

Sym Encoded(const Sym& x, const Sym& keys, const Sym& values, const Sym& otherwise) {
  if (keys.KnownSizes() != values.KnownSizes())
    return x.builder->Fail(InvalidArgument("it must have as many values as keys"));
  return x.builder->Concat({otherwise.Flat(), values}).Gathered(PlacesIn(keys, x) + 1, 0);
}

Sym DefaultLike(const SourceNode& node, const Sym& values) {
  if (node.Find("default_tensor") != nullptr) return node.Listed({"default_tensor"});
  if (values.dtype == DType::kString) return node.b.Text(node.String("default_string", "_Unused"));
  if (IsOneOf(kFloatTypes, values.dtype)) return values.Like(node.Float("default_float", -0.0F));
  return node.b.Int(node.Int("default_int64", -1)).As(values.dtype);
}

// Maps strings to integers or back, whichever the input calls for.
Sym MapCategories(const SourceNode& node, Sym keys, Sym values) {
  if (node[0].dtype != DType::kString) std::swap(keys, values);
  return Encoded(node[0], keys, values, DefaultLike(node, values));
}

Sym LabelEncoder(const SourceNode& node) {
  const Sym keys = node.Listed({"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"});
  const Sym values =
      node.Listed({"values_tensor", "values_strings", "values_int64s", "values_floats"});
  return Encoded(node[0], keys, values, DefaultLike(node, values));
}

Sym OneHotEncoder(const SourceNode& node) {
  const Sym keys = node.Listed({"cats_strings", "cats_int64s"});
  const Sym places =
      keys.To("_Find", {node[0].As(keys.dtype)}, {{"must_find", node.Int("zeros", 1) == 0}});
  const Sym one = node.b.Const(Tensor::Scalar(1.0F));
  return places.To("OneHot", {keys.Dim(0).As(DType::kInt32), one, one.Like(0)})
      .WithRank(node[0].rank < 0 ? -1 : node[0].rank + 1);
}

Sym Imputer(const SourceNode& node) {
  const Sym x = node[0];
  const bool is_whole = IsOneOf(kIntegerTypes, x.dtype);
  const float replaced = node.Float("replaced_value_float", 0);
  const Sym is_missing =
      std::isnan(replaced) && !is_whole
          ? x.To("IsNan")
          : x.To("Equal", {is_whole ? node.b.Int(node.Int("replaced_value_int64", 0)).As(x.dtype)
                                    : x.Like(replaced)});
  return Select(is_missing,
                node.Listed({"imputed_value_floats", "imputed_value_int64s"}).As(x.dtype), x);
}

Sym Scaler(const SourceNode& node) {
  Sym x = node[0].dtype == DType::kDouble ? node[0] : node[0].As(DType::kFloat);
  if (node.Find("offset") != nullptr) x = x - node.Listed({"offset"}).As(x.dtype);
  if (node.Find("scale") != nullptr) x = x * node.Listed({"scale"}).As(x.dtype);
  return x.As(DType::kFloat);
}

// A row whose norm is zero stays as it is.
Sym Normalizer(const SourceNode& node) {
  const Sym x = node[0].As(DType::kFloat);
  const std::string kind = node.String("norm", "MAX");
  if (kind != "MAX" && kind != "L1" && kind != "L2") return node.Refuse("the norm '" + kind + "'");
  Sym norm = x.Reduced("Max", -1, true);
  if (kind == "L1") norm = x.To("Abs").Reduced("Sum", -1, true);
  if (kind == "L2") norm = x.To("Square").Reduced("Sum", -1, true).To("Sqrt");
  return x / Select(norm.To("Equal", {x.Like(0)}), x.Like(1), norm);
}

Sym ArrayFeatureExtractor(const SourceNode& node) {
  const Sym x = node[0];
  const Sym picked = x.Gathered(node[1].Flat(), -1);
  // A vector becomes one row. BroadcastArgs pads the sizes with ones in front.
  return picked.Reshaped(picked.Sizes().To("BroadcastArgs", {node.b.Ints({1, 1})}))
      .WithRank(x.rank < 0 ? -1 : std::max(x.rank, 2));
}

Sym FeatureVectorizer(const SourceNode& node) {
  const Shape widths = node.Ints("inputdimensions");
  if (widths.size() != node.inputs.size())
    return node.b.Fail(InvalidArgument("it needs one of inputdimensions for each input"));
  Syms parts(widths.size());
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i] =
        Fitted(node, FeatureRows(node[i]).As(DType::kFloat), node.b.Int(1), node.b.Int(widths[i]));
  return node.b.Concat(parts, 1);
}

// Returns a row with the map's value for each of `keys`, or zero where it has none.
Sym RowOf(const Sym& keys, const Sym& given_keys, const Sym& values) {
  Builder& b = *keys.builder;
  const Sym zero = values.dtype == DType::kString ? b.Text("") : values.Like(0);
  return b.Concat({zero.Flat(), values})
      .Gathered(PlacesIn(given_keys, keys) + 1, 0)
      .Expanded(0)
      .WithRank(2);
}

Sym CastMap(const SourceNode& node) {
  const Syms entries = EntriesOf(node[0]);
  const std::string kind = node.String("cast_to", "TO_FLOAT");
  const int64_t to = kind == "TO_STRING" ? 8 : (kind == "TO_INT64" ? 7 : 1);
  const Sym values = node.Apply("Cast", {entries[1]}, {{"to", to}})[0];
  const Sym keys = node.String("map_form", "DENSE") == "DENSE"
                       ? node.Apply("Unique", {entries[0]})[0]
                       : node.b.Count(node.b.Int(node.Int("max_map", 1)));
  return RowOf(keys, entries[0], values);
}

Sym ZipMap(const SourceNode& node) {
  ValueType type{ValueType::Kind::kLabelledRows, node[0].dtype};
  if (const auto* const names = node.Find("classlabels_strings"))
    type.labels.assign(names->strings().begin(), names->strings().end());
  for (const int64_t label : node.Ints("classlabels_int64s"))
    type.labels.push_back(absl::StrCat(label));
  const PartialShape shape{Shape{-1, std::ssize(type.labels)}};
  return FeatureRows(node[0]).To("EnsureShape", {}, {{"shape", shape}}).WithRank(2).Typed(type);
}

}  // namespace

void AddEncoderOps(OpTable& table) {
  table.Add("ArrayFeatureExtractor", ArrayFeatureExtractor);
  table.Add("Binarizer", [](const SourceNode& node) {
    const Sym x = node[0].As(DType::kDouble);
    return x.To("Greater", {x.Like(node.Float("threshold", 0))}).As(node[0].dtype);
  });
  table.Add("CastMap", CastMap);
  table.Add("CategoryMapper", [](const SourceNode& node) {
    return MapCategories(node, node.Listed({"cats_strings"}), node.Listed({"cats_int64s"}));
  });
  table.Add("DictVectorizer", [](const SourceNode& node) {
    const Syms entries = EntriesOf(node[0]);
    return RowOf(node.Listed({"string_vocabulary", "int64_vocabulary"}), entries[0], entries[1]);
  });
  table.Add("FeatureVectorizer", FeatureVectorizer);
  table.Add("Imputer", Imputer);
  table.Add({"LabelEncoder", 1}, [](const SourceNode& node) {
    const Tensor classes = node.Values({"classes_strings"});
    Shape numbers(classes.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    return MapCategories(node, node.b.Const(classes), node.b.Ints(numbers));
  });
  table.Add({"LabelEncoder", 2}, LabelEncoder);
  table.Add("Normalizer", Normalizer);
  table.Add("OneHotEncoder", OneHotEncoder);
  table.Add("Scaler", Scaler);
  table.Add("ZipMap", ZipMap);
}

}  // namespace graphtap::onnx
