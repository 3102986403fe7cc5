// A support vector machine decides between each pair of classes. These ops join those decisions.

#include <cmath>
#include <numeric>

#include "base/status.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

// Gives each pair's score, and the class that wins the most pairs. Input 0 has the kernel of each
// row with each support vector. A vector has a coefficient against each class but its own.
absl::Status VoteInPairs(KernelContext& context) {
  const Tensor& kernels = context.input(0);
  const auto coefficients = context.input(1).values<float>();
  const auto offsets = context.input(2).values<float>();
  RETURN_IF_ERROR(CheckRank(kernels, 2, "the kernel values"));
  ASSIGN_OR_RETURN(const Indices counts, Indices::Read(context.input(3), 1, "vectors_per_class"));
  const int64_t classes = counts.size();
  const int64_t vectors = kernels.dim(1);
  std::vector<int64_t> starts(classes + 1);
  for (int64_t i = 0; i < classes; ++i) {
    if (counts[i] < 0) return InvalidArgument("vectors_per_class cannot hold ", counts[i]);
    ASSIGN_OR_RETURN(starts[i + 1], AddSizes(starts[i], counts[i]));
  }
  if (classes < 2 || starts.back() != vectors ||
      std::ssize(offsets) != classes * (classes - 1) / 2 ||
      CountElements({classes - 1, vectors}).value_or(-1) != std::ssize(coefficients))
    return InvalidArgument("its coefficients, rho and vectors do not fit ", classes, " classes");
  ASSIGN_OR_RETURN(Tensor* const scores,
                   context.AllocateOutput(0, {kernels.dim(0), std::ssize(offsets)}));
  ASSIGN_OR_RETURN(Tensor* const winners, context.AllocateOutput(1, {kernels.dim(0)}));
  float* score = scores->mutable_values<float>().data();
  for (int64_t row = 0; row < kernels.dim(0); ++row) {
    const float* const values = kernels.values<float>().data() + row * vectors;
    const auto support = [&](int64_t own, int64_t against) {
      return std::inner_product(values + starts[own], values + starts[own + 1],
                                coefficients.data() + against * vectors + starts[own], 0.0);
    };
    std::vector<int64_t> votes(classes);
    for (int64_t i = 0, pair = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j, ++score) {
        *score = static_cast<float>(support(i, j - 1) + support(j, i) + offsets[pair++]);
        ++votes[*score > 0 ? i : j];
      }
    }
    winners->mutable_values<int64_t>()[row] = std::ranges::max_element(votes) - votes.begin();
  }
  return absl::OkStatus();
}

// Finds the distribution p that minimises p'Qp, by the second method of Wu, Lin and Weng. It stops
// where libsvm does, so that its results are scikit-learn's.
void MinimizeOnSimplex(std::span<const double> q, std::span<double> p) {
  const auto count = std::ssize(p);
  std::ranges::fill(p, 1 / static_cast<double>(count));
  std::vector<double> qp(count);
  const auto measure = [&] {
    for (int64_t i = 0; i < count; ++i)
      qp[i] = std::inner_product(p.begin(), p.end(), q.begin() + i * count, 0.0);
    return std::inner_product(p.begin(), p.end(), qp.begin(), 0.0);
  };
  for (int round = 0; round < 100; ++round) {
    double value = measure();
    if (std::ranges::all_of(
            qp, [&](double x) { return std::abs(x - value) < 0.005 / static_cast<double>(count); }))
      return;
    for (int64_t i = 0; i < count; ++i) {
      const double change = (value - qp[i]) / q[i * count + i];
      const double total = 1 + change;
      value = (value + change * (change * q[i * count + i] + 2 * qp[i])) / (total * total);
      p[i] += change;
      for (int64_t j = 0; j < count; ++j) {
        qp[j] = (qp[j] + change * q[i * count + j]) / total;
        p[j] /= total;
      }
    }
  }
}

// Turns the chance that the first class of each pair beats the second into one for each class.
absl::Status CouplePairs(KernelContext& context, int64_t classes) {
  const Tensor& chances = context.input(0);
  if (chances.rank() != 2 || classes < 2 || classes > INT32_MAX ||
      chances.dim(1) != classes * (classes - 1) / 2)
    return InvalidArgument(ShapeText(chances.shape()), " has no column for each pair of ", classes,
                           " classes");
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(DType::kDouble, {chances.dim(0), classes}));
  const float* chance = chances.values<float>().data();
  for (int64_t row = 0; row < chances.dim(0); ++row) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    std::vector<double> q(classes * classes);
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) {
        const double wins = *chance++;
        q[i * classes + i] += (1 - wins) * (1 - wins);
        q[j * classes + j] += wins * wins;
        q[i * classes + j] = q[j * classes + i] = -wins * (1 - wins);
      }
    }
    MinimizeOnSimplex(q, result.mutable_values<double>().subspan(row * classes, classes));
  }
  return context.SetOutput(0, CastTo(result, DType::kFloat));
}

}  // namespace

void RegisterSvmOps(Registry& registry) {
  registry.Add(PureOp("_CouplePairs(chances: float) -> (probabilities: float); classes=2"),
               WithAttrs(CouplePairs, "classes"));
  registry.Add(PureOp("_VoteInPairs(kernels: float, coefficients: float, rho: float, counts: "
                      "int64) -> (scores: float, winners: int64)"),
               Stateless(VoteInPairs));
}

}  // namespace graphtap
