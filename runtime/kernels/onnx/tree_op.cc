// Ensembles of decision trees.
//
// A walk down one tree waits for memory at each node, and its branches cannot be predicted. So
// every comparison is rewritten to have one form, and several walks go side by side with no branch.

#include <cmath>
#include <numeric>

#include "base/status.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/onnx/tree_mode.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/plan/step.h"

namespace graphtap {
namespace {

constexpr int64_t kWalks = 8;
constexpr int64_t kRowsInBlock = 128;  // These go through a tree while it is in the cache.

// The op's attributes. The lists about branches may end before the leaves that come last.
struct TreeLists {
  static absl::StatusOr<TreeLists> Read(const Node& node) {
    const auto ints = [&](const char* name) { return node.Get<std::vector<int64_t>>(name); };
    TreeLists lists{
        ints("roots"),       ints("modes"),  ints("features"), {ints("if_true"), ints("if_false")},
        ints("nan_is_true"), ints("leaves"), ints("targets")};
    for (const auto& [name, tensor] :
         {std::pair("thresholds", &lists.thresholds), {"members", &lists.members}}) {
      ASSIGN_OR_RETURN(*tensor, node.Attr<Tensor>(name));
      ASSIGN_OR_RETURN(*tensor, CastTo(*tensor, node.input_dtypes[0]));
    }
    ASSIGN_OR_RETURN(lists.weights, node.Attr<Tensor>("weights"));
    ASSIGN_OR_RETURN(lists.weights, CastTo(lists.weights, DType::kDouble));
    lists.target_count = node.Get<int64_t>("target_count");
    RETURN_IF_ERROR(lists.Check());
    RETURN_IF_ERROR(lists.CheckHasNoCycle());
    return lists;
  }

  bool IsLeaf(int64_t id) const { return modes[id] == static_cast<int64_t>(TreeMode::kLeaf); }

  absl::Status Check() const {
    const int64_t count = std::ssize(modes);
    const auto is_node = [&](int64_t id) { return id >= 0 && id < count; };
    const int64_t listed = std::min({std::ssize(features), std::ssize(children[0]),
                                     std::ssize(children[1]), thresholds.size()});
    for (int64_t id = 0; id < count; ++id) {
      if (IsLeaf(id)) continue;
      if (id >= listed || modes[id] < 0 || modes[id] > static_cast<int64_t>(TreeMode::kLeaf) ||
          features[id] < 0 || features[id] >= INT32_MAX / 2 || !is_node(children[0][id]) ||
          !is_node(children[1][id]))
        return InvalidArgument("tree node ", id,
                               " has a mode, a feature or a child that does not exist");
    }
    const auto is_target = [&](int64_t target) { return target >= 0 && target < target_count; };
    if (target_count < 1 || !std::ranges::all_of(roots, is_node) ||
        !std::ranges::all_of(leaves, is_node) || !std::ranges::all_of(targets, is_target) ||
        targets.size() != leaves.size() || weights.size() != std::ssize(leaves))
      return InvalidArgument("a root or a weight names a node or a target that does not exist");
    return absl::OkStatus();
  }

  absl::Status CheckHasNoCycle() const {
    std::vector<int64_t> parents(modes.size());
    for (int64_t id = 0; id < std::ssize(modes); ++id) {
      for (int side = 0; side < 2 && !IsLeaf(id); ++side) ++parents[children[side][id]];
    }
    std::vector<int64_t> order;
    for (int64_t id = 0; id < std::ssize(modes); ++id) {
      if (parents[id] == 0) order.push_back(id);
    }
    for (size_t i = 0; i < order.size(); ++i) {
      for (int side = 0; side < 2 && !IsLeaf(order[i]); ++side) {
        if (--parents[children[side][order[i]]] == 0) order.push_back(children[side][order[i]]);
      }
    }
    return order.size() == modes.size() ? absl::OkStatus() : InvalidArgument("a tree has a cycle");
  }

  std::vector<int64_t> roots;
  std::vector<int64_t> modes;
  std::vector<int64_t> features;
  std::array<std::vector<int64_t>, 2> children;
  std::vector<int64_t> nan_is_true;
  std::vector<int64_t> leaves;  // This and the next two have an entry for each weight.
  std::vector<int64_t> targets;
  Tensor weights;
  Tensor thresholds;
  Tensor members;  // It has the set of each kMember node in turn, with a NaN after each.
  int64_t target_count = 0;
};

template <typename T>
class TreeEnsembleKernel final : public Kernel {
 public:
  TreeEnsembleKernel(const TreeLists& lists, const std::string& aggregate)
      : roots_(lists.roots.begin(), lists.roots.end()),
        target_count_(lists.target_count),
        averages_(aggregate == "AVERAGE"),
        extreme_(aggregate == "MAX" ? 1 : (aggregate == "MIN" ? -1 : 0)) {
    std::span<const T> members = lists.members.values<T>();
    for (int64_t id = 0; id < std::ssize(lists.modes); ++id) AddNode(lists, id, members);
    first_weights_.resize(nodes_.size() + 2);
    for (const int64_t leaf : lists.leaves) ++first_weights_[leaf + 2];
    std::partial_sum(first_weights_.begin(), first_weights_.end(), first_weights_.begin());
    weights_.resize(lists.leaves.size());
    for (size_t i = 0; i < weights_.size(); ++i)
      weights_[first_weights_[lists.leaves[i] + 1]++] = {lists.targets[i],
                                                         lists.weights.values<double>()[i]};
  }

  absl::Status Compute(KernelContext& context) const override {
    const Tensor& input = context.input(0);
    if (input.rank() != 2 || input.dim(1) < width_)
      return InvalidArgument("the trees need rows of ", width_, " feature(s), not ",
                             ShapeText(input.shape()));
    ASSIGN_OR_RETURN(Tensor* const output,
                     context.AllocateOutput(0, {input.dim(0), target_count_}));
    const std::span<double> scores = output->mutable_values<double>();
    std::ranges::fill(scores, extreme_ == 0 ? 0 : NAN);
    constexpr int64_t kWorkOfAWalk = 40;
    ThreadGroup(context.step().threads(), input.dim(0) * std::ssize(roots_) * kWorkOfAWalk)
        .ParallelFor(input.dim(0), [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; row += kRowsInBlock) {
            const Block block{input.values<T>().data() + row * input.dim(1), input.dim(1),
                              std::min(end - row, kRowsInBlock), &scores[row * target_count_]};
            sets_.empty() ? Score<false>(block) : Score<true>(block);
          }
        });
    if (averages_) {
      for (double& score : scores) score /= static_cast<double>(roots_.size());
    }
    if (extreme_ != 0) std::ranges::replace_if(scores, [](double x) { return std::isnan(x); }, 0);
    return absl::OkStatus();
  }

 private:
  // A walk goes to next[0] if the feature, or its negative, is at most the threshold. A NaN
  // therefore goes to next[1]. A leaf leads to itself.
  struct TreeNode {
    T threshold = 0;
    uint32_t code = 0;  // This is twice the feature's number, plus 1 for its negative.
    std::array<uint32_t, 2> next;
  };
  struct ValueSet {
    std::vector<T> sorted;
    bool has_nan = false;
  };
  struct Weight {
    int64_t target;
    double value;
  };
  struct Block {
    const T* rows;
    int64_t width;
    int64_t count;
    double* scores;
  };

  void AddNode(const TreeLists& lists, int64_t id, std::span<const T>& members) {
    const auto self = static_cast<uint32_t>(id);
    TreeNode& node = nodes_.emplace_back(TreeNode{.next = {self, self}});
    if (lists.IsLeaf(id)) return;
    using enum TreeMode;
    const auto mode = static_cast<TreeMode>(lists.modes[id]);
    const T threshold = lists.thresholds.values<T>()[id];
    const bool nan_is_true = id < std::ssize(lists.nan_is_true) && lists.nan_is_true[id] != 0;
    node.code = static_cast<uint32_t>(2 * lists.features[id]);
    node.next = {static_cast<uint32_t>(lists.children[0][id]),
                 static_cast<uint32_t>(lists.children[1][id])};
    width_ = std::max(width_, lists.features[id] + 1);
    if (mode >= kEqual || std::isnan(threshold)) {
      ValueSet set{.has_nan = nan_is_true && mode != kNotEqual};
      if (mode == kMember) {
        const auto end = std::ranges::find_if(members, [](T x) { return std::isnan(x); });
        set.sorted.assign(members.begin(), end);
        members = members.subspan(std::min(set.sorted.size() + 1, members.size()));
        std::ranges::sort(set.sorted);
      } else if (!std::isnan(threshold)) {
        set.sorted = {threshold};
      }
      if (mode == kNotEqual) std::swap(node.next[0], node.next[1]);
      set_numbers_.resize(lists.modes.size(), -1);
      set_numbers_[id] = static_cast<int32_t>(sets_.size());
      sets_.push_back(std::move(set));
      return;
    }
    // To send NaN the other way, it asks the opposite question and swaps the answers.
    const bool is_negated = (mode == kAtLeast || mode == kAbove) != nan_is_true;
    const bool is_strict = (mode == kBelow || mode == kAbove) != nan_is_true;
    if (nan_is_true) std::swap(node.next[0], node.next[1]);
    node.code += is_negated ? 1 : 0;
    node.threshold = is_negated ? -threshold : threshold;
    constexpr T kLowest = -std::numeric_limits<T>::infinity();
    if (is_strict)
      node.threshold = node.threshold == kLowest ? NAN : std::nextafter(node.threshold, kLowest);
  }

  template <bool kHasSets>
  uint32_t Descend(uint32_t id, const T* row) const {
    static constexpr std::array<T, 2> kSigns = {1, -1};
    const TreeNode& node = nodes_[id];
    const T x = row[node.code >> 1];
    if (kHasSets && set_numbers_[id] >= 0) {
      const ValueSet& set = sets_[set_numbers_[id]];
      return node
          .next[(std::isnan(x) ? set.has_nan : std::ranges::binary_search(set.sorted, x)) ? 0 : 1];
    }
    return node.next[static_cast<int>(!(x * kSigns[node.code & 1] <= node.threshold))];
  }

  // Walks each pair of a tree and a row, tree by tree.
  template <bool kHasSets>
  void Score(const Block& block) const {
    int64_t tree = 0;
    int64_t row = 0;
    for (int64_t left = block.count * std::ssize(roots_); left > 0; left -= kWalks) {
      std::array<uint32_t, kWalks> at;
      std::array<const T*, kWalks> rows;
      std::array<double*, kWalks> scores;
      for (int64_t k = 0; k < kWalks; ++k) {
        at[k] = roots_[tree];
        rows[k] = block.rows + row * block.width;
        scores[k] = block.scores + row * target_count_;
        if (k + 1 >= left || ++row < block.count) continue;  // Spare walks repeat the last.
        row = 0;
        ++tree;
      }
      for (uint32_t moved = 1; moved != 0;) {
        moved = 0;
#pragma GCC unroll 8
        for (int64_t k = 0; k < kWalks; ++k) {
          const uint32_t next = Descend<kHasSets>(at[k], rows[k]);
          moved |= next ^ at[k];
          at[k] = next;
        }
      }
      for (int64_t k = 0; k < std::min(left, kWalks); ++k) AddWeights(at[k], scores[k]);
    }
  }

  void AddWeights(uint32_t leaf, double* scores) const {
    for (uint32_t i = first_weights_[leaf]; i < first_weights_[leaf + 1]; ++i) {
      const auto [target, value] = weights_[i];
      if (extreme_ == 0) {
        scores[target] += value;
      } else if (!(scores[target] * extreme_ >= value * extreme_)) {
        scores[target] = value;
      }
    }
  }

  const std::vector<uint32_t> roots_;
  const int64_t target_count_;
  const bool averages_;
  const int extreme_;  // This is 1 to keep the largest weight, -1 the least, and 0 to add them.
  int64_t width_ = 1;
  std::vector<TreeNode> nodes_;
  std::vector<int32_t> set_numbers_;  // Each node has its place in `sets_`, or -1.
  std::vector<ValueSet> sets_;
  std::vector<uint32_t> first_weights_;  // Each node has the place of its first weight.
  std::vector<Weight> weights_;
};

KernelOr CreateTreeEnsemble(const KernelSetup& setup) {
  const DType dtype = setup.node.input_dtypes[0];
  if (dtype != DType::kFloat && dtype != DType::kDouble) return NoKernelFor(dtype);
  ASSIGN_OR_RETURN(const std::string aggregate,
                   ReadChoice(setup.node, "aggregate", {"SUM", "AVERAGE", "MIN", "MAX"}));
  ASSIGN_OR_RETURN(const TreeLists lists, TreeLists::Read(setup.node));
  if (dtype == DType::kFloat) return std::make_unique<TreeEnsembleKernel<float>>(lists, aggregate);
  return std::make_unique<TreeEnsembleKernel<double>>(lists, aggregate);
}

}  // namespace

void RegisterTreeOp(Registry& registry) {
  registry.Add(
      PureOp(
          "_TreeEnsemble(rows: T) -> (scores: double); roots: ints, modes: ints, features: ints, "
          "thresholds: tensor, if_true: ints, if_false: ints, nan_is_true: ints?, members: tensor, "
          "leaves: ints, targets: ints, weights: tensor, target_count=1, aggregate='SUM'"),
      CreateTreeEnsemble);
}

}  // namespace graphtap
