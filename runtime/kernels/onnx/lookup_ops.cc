// Ops that tell equal values, or equal runs of words, from others.

#include <cmath>
#include <compare>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Builds something from a kernel's first input: once if that is constant, and else in each step.
template <typename Built>
KernelOr MakeKernelWithIndex(const KernelSetup& setup,
                             std::function<absl::StatusOr<Built>(const Tensor&)> build,
                             std::function<absl::Status(const Built&, KernelContext&)> compute) {
  std::shared_ptr<const Built> fixed;
  if (setup.constants[0].has_value()) {
    ASSIGN_OR_RETURN(Built built, build(setup.constants[0]));
    fixed = std::make_shared<const Built>(std::move(built));
  }
  return MakeKernel(
      [fixed, build = std::move(build), compute = std::move(compute)](KernelContext& context) {
        if (fixed != nullptr) return compute(*fixed, context);
        ASSIGN_OR_RETURN(const Built built, build(context.input(0)));
        return compute(built, context);
      });
}

// Returns strings as they are, and numbers in 8 bytes that are equal if the numbers are. Here NaN
// equals NaN.
absl::StatusOr<Tensor> Comparable(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString || tensor.dtype() == DType::kUint64) return tensor;
  if (!IsOneOf(kFloatTypes, tensor.dtype())) return CastTo(tensor, DType::kInt64);
  ASSIGN_OR_RETURN(const Tensor wide, CastTo(tensor, DType::kDouble));
  ASSIGN_OR_RETURN(Tensor copy, Cloned(wide));
  for (double& x : copy.mutable_values<double>()) x = std::isnan(x) ? NAN : x + 0.0;
  return copy;
}

absl::string_view BytesAt(const Tensor& comparable, int64_t index) {
  if (comparable.dtype() == DType::kString) return comparable.values<std::string>()[index];
  return {comparable.data() + 8 * index, 8};
}

using Places = absl::flat_hash_map<std::string, int64_t>;

// Gives each value's last place among the keys, or -1.
KernelOr CreateFind(const KernelSetup& setup) {
  const auto build = [](const Tensor& given) -> absl::StatusOr<Places> {
    ASSIGN_OR_RETURN(const Tensor keys, Comparable(given));
    Places places;
    for (int64_t i = 0; i < keys.size(); ++i) places[BytesAt(keys, i)] = i;
    return places;
  };
  const auto find = [must_find = setup.node.Get<bool>("must_find")](const Places& places,
                                                                    KernelContext& context) {
    ASSIGN_OR_RETURN(const Tensor values, Comparable(context.input(1)));
    ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, values.shape()));
    for (int64_t i = 0; i < values.size(); ++i) {
      const auto found = places.find(BytesAt(values, i));
      if (found == places.end() && must_find)
        return InvalidArgument("element ", i, " is not one of the known categories");
      output->mutable_values<int64_t>()[i] = found != places.end() ? found->second : -1;
    }
    return absl::OkStatus();
  };
  return MakeKernelWithIndex<Places>(setup, build, find);
}

// Returns a function that compares two rows of a Comparable() tensor. NaN comes last.
std::function<bool(int64_t, int64_t)> RowOrder(const Tensor& rows, int64_t width) {
  std::function<bool(int64_t, int64_t)> is_less;
  Dispatch(Types<int64_t, uint64_t, double, std::string>(), rows.dtype(), [&]<typename T>() {
    is_less = [values = rows.values<T>(), width](int64_t a, int64_t b) {
      return std::ranges::lexicographical_compare(
          values.subspan(a * width, width), values.subspan(b * width, width),
          [](const T& x, const T& y) { return std::strong_order(x, y) < 0; });
    };
  });
  return is_less;
}

// Gives the first place of each distinct slice, which of those each slice equals, and their counts.
absl::Status UniqueSlices(KernelContext& context, int64_t given_axis, bool is_sorted) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, input.rank()));
  const int64_t count = input.dim(axis);
  const Tensor blocks =
      input.Reshaped({Product(input.shape(), 0, axis), count, Product(input.shape(), axis + 1)});
  ASSIGN_OR_RETURN(Tensor rows, Transposed(blocks, {1, 0, 2}));
  ASSIGN_OR_RETURN(rows, Comparable(rows));
  const auto is_less = RowOrder(rows, Product(rows.shape(), 1));
  ASSIGN_OR_RETURN(Indices order, Indices::Zeros({count}));
  const std::span<int64_t> sorted(order.mutable_data(), count);
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted,
                    [&](int64_t a, int64_t b) { return a < b ? !is_less(b, a) : is_less(a, b); });
  std::vector<std::span<const int64_t>> groups;
  for (int64_t begin = 0, end = 1; end <= count; ++end) {
    if (end < count && !is_less(sorted[end - 1], sorted[end])) continue;
    groups.emplace_back(sorted.subspan(begin, end - begin));
    begin = end;
  }
  if (!is_sorted)
    std::ranges::sort(groups, {}, [](std::span<const int64_t> group) { return group[0]; });
  std::array<std::span<int64_t>, 3> outputs;
  for (int k = 0; k < std::ssize(outputs); ++k) {
    ASSIGN_OR_RETURN(Tensor* const output,
                     context.AllocateOutput(k, {k == 1 ? count : std::ssize(groups)}));
    outputs[k] = output->mutable_values<int64_t>();
  }
  for (int64_t g = 0; g < std::ssize(groups); ++g) {
    outputs[0][g] = groups[g][0];
    for (const int64_t place : groups[g]) outputs[1][place] = g;
    outputs[2][g] = std::ssize(groups[g]);
  }
  return absl::OkStatus();
}

// Holds n-grams as a trie, whose root is state 0.
struct NgramTrie {
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> next;  // It goes by state and word.
  std::vector<int64_t> columns = {-1};  // Each state has its n-gram's column, or -1.
  int64_t width = 0;
};

// The pool lists the n-grams of each length in turn, and `starts` says where each length begins.
absl::StatusOr<NgramTrie> BuildTrie(std::span<const int64_t> pool,
                                    const std::vector<int64_t>& starts,
                                    const std::vector<int64_t>& columns) {
  NgramTrie trie;
  size_t used = 0;
  for (int64_t length = 1; length <= std::ssize(starts); ++length) {
    const int64_t begin = starts[length - 1];
    const int64_t end = length < std::ssize(starts) ? starts[length] : std::ssize(pool);
    if (begin < 0 || end < begin || end > std::ssize(pool) || (end - begin) % length != 0)
      return InvalidArgument("ngram_counts does not fit a pool of ", pool.size());
    for (int64_t at = begin; at < end; at += length) {
      int64_t state = 0;
      for (const int64_t word : pool.subspan(at, length)) {
        state = trie.next.try_emplace({state, word}, std::ssize(trie.columns)).first->second;
        if (state == std::ssize(trie.columns)) trie.columns.push_back(-1);
      }
      if (used == columns.size()) return InvalidArgument("ngram_indexes has too few entries");
      trie.columns[state] = columns[used++];
    }
  }
  for (const int64_t column : columns) {
    if (column < 0 || column >= INT32_MAX)
      return InvalidArgument("ngram_indexes cannot hold ", column);
    trie.width = std::max(trie.width, column + 1);
  }
  return trie;
}

// Counts the n-grams whose words are `stride` apart, and whose lengths are in the range.
void CountInRow(const NgramTrie& trie, std::span<const int64_t> words, int64_t stride,
                int64_t shortest, int64_t longest, float* counts) {
  for (int64_t start = 0; start < std::ssize(words); ++start) {
    int64_t state = 0;
    for (int64_t length = 1, at = start; length <= longest && at < std::ssize(words);
         ++length, at += stride) {
      const auto found = trie.next.find({state, words[at]});
      if (found == trie.next.end()) break;
      state = found->second;
      if (length >= shortest && trie.columns[state] >= 0) ++counts[trie.columns[state]];
    }
  }
}

KernelOr CreateCountNgrams(const KernelSetup& setup) {
  const Node& node = setup.node;
  const auto build = [starts = node.Get<std::vector<int64_t>>("ngram_counts"),
                      columns =
                          node.Get<std::vector<int64_t>>("ngram_indexes")](const Tensor& pool) {
    return BuildTrie(pool.values<int64_t>(), starts, columns);
  };
  const auto count = [shortest = node.Get<int64_t>("min_gram_length"),
                      longest = node.Get<int64_t>("max_gram_length"),
                      skips = node.Get<int64_t>("max_skip_count")](const NgramTrie& trie,
                                                                   KernelContext& context) {
    const Tensor& words = context.input(1);
    const int64_t length = words.rank() > 0 ? words.dim(-1) : 1;
    ASSIGN_OR_RETURN(
        Tensor counts,
        Zeros(DType::kFloat,
              Joined(Dims(words.shape(), 0, std::max(words.rank() - 1, 0)), {trie.width})));
    for (int64_t row = 0; row * length < words.size(); ++row) {
      for (int64_t skip = 0; skip <= std::min(skips, length); ++skip) {
        RETURN_IF_ERROR(context.CheckNotStopped());
        // A single word is the same at every stride, so it is counted once.
        CountInRow(trie, words.values<int64_t>().subspan(row * length, length), skip + 1,
                   skip > 0 ? std::max<int64_t>(shortest, 2) : shortest, longest,
                   counts.mutable_values<float>().data() + row * trie.width);
      }
    }
    return context.SetOutput(0, std::move(counts));
  };
  return MakeKernelWithIndex<NgramTrie>(setup, build, count);
}

}  // namespace

void RegisterLookupOps(Registry& registry) {
  registry.Add(
      PureOp("_CountNgrams(pool: int64, words: int64) -> (counts: float); ngram_counts: ints, "
             "ngram_indexes: ints, min_gram_length=1, max_gram_length=1, max_skip_count=0"),
      CreateCountNgrams);
  registry.Add(PureOp("_Find(keys: T, values: T) -> (places: int64); must_find=false"), CreateFind);
  registry.Add(PureOp("_Unique(input: T) -> (firsts: int64, inverse: int64, counts: int64); "
                      "axis=0, sorted=true")
                   .NeedsRealInputs(),
               WithAttrs(UniqueSlices, "axis", "sorted"));
}

}  // namespace graphtap
