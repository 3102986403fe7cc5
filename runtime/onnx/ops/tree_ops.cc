// The tree ensembles of ai.onnx.ml. All three become one op; see kernels/onnx/tree_op.cc.

#include <cmath>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "base/status.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/onnx/tree_mode.h"
#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

using Numbers = std::vector<int64_t>;

Numbers ListOfInts(const SourceNode& node, const std::string& name) {
  const Shape values = node.Ints(name);
  return {values.begin(), values.end()};
}

// A list of floats can also be given as a tensor, under a longer name.
Tensor RealsOf(const SourceNode& node, const std::string& name) {
  const Tensor values = node.Values({name.c_str(), (name + "_as_tensor").c_str()});
  const absl::StatusOr<Tensor> wide = CastTo(values, DType::kDouble);
  node.b.Fail(wide.status());
  return wide.value_or(Tensor::Of<double>({0}, {}));
}

Numbers ReadModes(const SourceNode& node) {
  constexpr std::array<absl::string_view, 8> kNames = {
      "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "", "LEAF"};
  Numbers modes;
  modes.reserve(node.Required("nodes_modes").strings_size());
  for (const std::string& name : node.Required("nodes_modes").strings())
    modes.push_back(std::ranges::find(kNames, name) - kNames.begin());
  return modes;
}

// The two older ops know a node by its tree's number and its own. `prefix` starts the names of the
// attributes that list the leaves' weights.
Attrs NumberNodes(const SourceNode& node, const std::string& prefix) {
  const Numbers trees = ListOfInts(node, "nodes_treeids");
  const Numbers ids = ListOfInts(node, "nodes_nodeids");
  const Numbers modes = ReadModes(node);
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> places;
  for (size_t i = 0; i < std::min(trees.size(), ids.size()); ++i)
    places.emplace(std::pair(trees[i], ids[i]), i);
  if (places.size() != trees.size() || modes.size() != trees.size())
    node.b.Fail(InvalidArgument("its lists of nodes differ in length, or repeat a node"));
  const auto locate = [&](const Numbers& in_trees, const std::string& name) {
    Numbers found = ListOfInts(node, name);
    for (size_t i = 0; i < found.size(); ++i) {
      const auto place = i < in_trees.size() ? places.find({in_trees[i], found[i]}) : places.end();
      found[i] = place != places.end() ? place->second : -1;
    }
    return found;
  };
  Numbers roots;
  absl::flat_hash_set<int64_t> seen;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    if (seen.insert(trees[i]).second) roots.push_back(i);
  }
  return {{"roots", roots},
          {"modes", modes},
          {"features", ListOfInts(node, "nodes_featureids")},
          {"thresholds", RealsOf(node, "nodes_values")},
          {"if_true", locate(trees, "nodes_truenodeids")},
          {"if_false", locate(trees, "nodes_falsenodeids")},
          {"nan_is_true", ListOfInts(node, "nodes_missing_value_tracks_true")},
          {"members", Tensor::Of<double>({0}, {})},
          {"leaves", locate(ListOfInts(node, prefix + "_treeids"), prefix + "_nodeids")},
          {"targets", ListOfInts(node, prefix + "_ids")},
          {"weights", RealsOf(node, prefix + "_weights")}};
}

// Returns doubles, with a column for each target.
Sym Predict(const SourceNode& node, Attrs attrs, int64_t targets, const std::string& aggregate) {
  attrs["target_count"] = targets;
  attrs["aggregate"] = aggregate;
  const Sym rows = FeatureRows(node[0]);
  return rows.As(rows.dtype == DType::kDouble ? rows.dtype : DType::kFloat)
      .To("_TreeEnsemble", {}, attrs)
      .WithRank(2);
}

Sym PlusBase(const SourceNode& node, const Sym& scores, const Tensor& base) {
  return (base.size() > 0 ? scores + node.b.Const(base) : scores).As(DType::kFloat);
}

Sym TreeRegressor(const SourceNode& node) {
  const Sym scores = Predict(node, NumberNodes(node, "target"), node.Int("n_targets", 1),
                             node.String("aggregate_function", "SUM"));
  return PostTransformed(node, PlusBase(node, scores, RealsOf(node, "base_values")),
                         node.String("post_transform", "NONE"));
}

// With two classes, the leaves may score only the second, under either's number. That score is a
// probability, as in a forest, if no leaf is negative and nothing transforms it.
Syms TreeClassifier(const SourceNode& node) {
  Attrs attrs = NumberNodes(node, "class");
  const int64_t classes = node.Values({"classlabels_strings", "classlabels_int64s"}).size();
  auto& targets = std::get<Numbers>(attrs["targets"]);
  const bool has_one_column =
      classes == 2 && std::ranges::adjacent_find(targets, std::not_equal_to()) == targets.end();
  Tensor base = RealsOf(node, "base_values");
  if (has_one_column) {
    std::ranges::fill(targets, 0);
    if (base.size() == 2) base = Tensor::Scalar(base.values<double>()[1]);
  }
  const bool are_probabilities =
      node.String("post_transform", "NONE") == "NONE" &&
      std::ranges::none_of(std::get<Tensor>(attrs["weights"]).values<double>(),
                           [](double x) { return x < 0; });
  const Sym scores =
      PlusBase(node, Predict(node, attrs, has_one_column ? 1 : classes, "SUM"), base);
  return Classify(node, scores, has_one_column, are_probabilities);
}

// This op lists the leaves apart from the other nodes. Here they are numbered after those.
Sym TreeEnsemble(const SourceNode& node) {
  const Tensor given_modes = RealsOf(node, "nodes_modes");
  Numbers modes;
  modes.reserve(given_modes.size());
  for (const double mode : given_modes.values<double>()) modes.push_back(std::llround(mode));
  const Numbers targets = ListOfInts(node, "leaf_targetids");
  const int64_t first_leaf = std::ssize(modes);
  const auto children = [&](const std::string& side) {
    Numbers ids = ListOfInts(node, "nodes_" + side + "nodeids");
    const Numbers is_leaf = ListOfInts(node, "nodes_" + side + "leafs");
    for (size_t i = 0; i < std::min(ids.size(), is_leaf.size()); ++i) {
      if (is_leaf[i] != 0 && ids[i] >= 0 && ids[i] < std::ssize(targets)) {
        ids[i] += first_leaf;
      } else if (is_leaf[i] != 0 || ids[i] >= first_leaf) {
        ids[i] = -1;
      }
    }
    return ids;
  };
  Numbers leaves(targets.size());
  std::iota(leaves.begin(), leaves.end(), first_leaf);
  modes.resize(modes.size() + leaves.size(), static_cast<int64_t>(TreeMode::kLeaf));
  const Attrs attrs = {{"roots", ListOfInts(node, "tree_roots")},
                       {"modes", modes},
                       {"features", ListOfInts(node, "nodes_featureids")},
                       {"thresholds", RealsOf(node, "nodes_splits")},
                       {"if_true", children("true")},
                       {"if_false", children("false")},
                       {"nan_is_true", ListOfInts(node, "nodes_missing_value_tracks_true")},
                       {"members", RealsOf(node, "membership_values")},
                       {"leaves", leaves},
                       {"targets", targets},
                       {"weights", RealsOf(node, "leaf_weights")}};
  const auto choose = [&](const char* name, int64_t otherwise,
                          const std::vector<std::string>& choices) {
    const int64_t number = node.Int(name, otherwise);
    return number >= 0 && number < std::ssize(choices) ? choices[number] : absl::StrCat(number);
  };
  const Sym scores = Predict(node, attrs, node.Int("n_targets", 1),
                             choose("aggregate_function", 1, {"AVERAGE", "SUM", "MIN", "MAX"}));
  return PostTransformed(
      node, scores.As(node[0].dtype),
      choose("post_transform", 0, {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

}  // namespace

void AddTreeOps(OpTable& table) {
  table.Add({"TreeEnsemble", 5}, TreeEnsemble);
  table.AddMany("TreeEnsembleClassifier", TreeClassifier);
  table.Add("TreeEnsembleRegressor", TreeRegressor);
}

}  // namespace graphtap::onnx
