// Einsum: each input is cut down to the labels that matter, and two are then multiplied as batches
// of matrices.

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/math/formula.h"
#include "runtime/kernels/matrix/product.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// A letter's code, or for the axes of an ellipsis -1, -2 and so on from its right end.
using Labels = Shape;
constexpr char kEllipsis = '.';

bool Has(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }
int64_t PlaceOf(const Labels& labels, int64_t label) {
  return std::ranges::find(labels, label) - labels.begin();
}

Labels Where(const Labels& labels, absl::FunctionRef<bool(int64_t)> holds) {
  Labels chosen;
  for (const int64_t label : labels) {
    if (!Has(chosen, label) && holds(label)) chosen.push_back(label);
  }
  return chosen;
}

Labels operator+(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Labels Expand(absl::string_view subscript, int64_t ellipsis_rank) {
  Labels labels;
  for (const char letter : subscript) {
    if (letter != kEllipsis) labels.push_back(static_cast<unsigned char>(letter));
    for (int64_t i = -ellipsis_rank; letter == kEllipsis && i < 0; ++i) labels.push_back(i);
  }
  return labels;
}

struct Term {
  Shape SizesOf(const Labels& some) const {
    Shape sizes;
    for (const int64_t label : some) sizes.push_back(tensor.shape()[PlaceOf(labels, label)]);
    return sizes;
  }

  // Returns how the labels `order` move through the tensor. One that it has twice goes down the
  // diagonal.
  View Along(const Labels& order) const {
    const View whole = RowMajor(tensor.shape());
    View view{0, Shape(order.size())};
    for (size_t axis = 0; axis < labels.size(); ++axis)
      view.strides[PlaceOf(order, labels[axis])] += whole.strides[axis];
    return view;
  }

  // `order` has each label once.
  absl::StatusOr<Tensor> Arranged(const Labels& order) const {
    if (order.size() < labels.size()) return Extracted(tensor, Along(order), SizesOf(order));
    Shape permutation;
    for (const int64_t label : order) permutation.push_back(PlaceOf(labels, label));
    return Transposed(tensor, permutation);
  }

  // Sums over the labels that are not `needed`.
  absl::Status Keep(const Labels& needed) {
    const Labels kept = Where(labels, [&](int64_t label) { return Has(needed, label); });
    if (kept == labels) return absl::OkStatus();
    const Labels all = kept + Where(labels, [&](int64_t label) { return !Has(needed, label); });
    Shape axes;
    for (size_t axis = kept.size(); axis < all.size(); ++axis)
      axes.push_back(static_cast<int64_t>(axis));
    ASSIGN_OR_RETURN(const Tensor arranged, Arranged(all));
    ASSIGN_OR_RETURN(const Tensor sum, SumOver(arranged, axes));
    *this = {sum.Reshaped(SizesOf(kept)), kept};
    return absl::OkStatus();
  }

  // With a size of 1 for each label of `batch` that it lacks.
  absl::StatusOr<Tensor> AsMatrices(const Labels& batch, const Labels& rows,
                                    const Labels& columns) const {
    ASSIGN_OR_RETURN(
        const Tensor arranged,
        Arranged(Where(batch, [&](int64_t label) { return Has(labels, label); }) + rows + columns));
    Shape shape;
    for (const int64_t label : batch) shape.push_back(Has(labels, label) ? SizesOf({label})[0] : 1);
    return arranged.Reshaped(shape + Shape{Product(SizesOf(rows)), Product(SizesOf(columns))});
  }

  Tensor tensor;
  Labels labels;
};

class EinsumKernel final : public Kernel {
 public:
  EinsumKernel(std::vector<std::string> inputs, std::string output, DType dtype,
               bool right_is_constant, const SessionOptions& options)
      : inputs_(std::move(inputs)),
        output_(std::move(output)),
        dtype_(dtype),
        right_is_constant_(right_is_constant),
        product_(/*transpose_right=*/false, right_is_constant, options) {}

  absl::Status Compute(KernelContext& context) const override {
    std::array<Term, 2> terms;
    int64_t ellipsis_rank = 0;
    for (int i = 0; i < context.input_count(); ++i) {
      ASSIGN_OR_RETURN(terms[i], ReadTerm(context, i));
      for (const int64_t label : terms[i].labels) ellipsis_rank = std::max(ellipsis_rank, -label);
    }
    RETURN_IF_ERROR(CheckSizes(terms));
    if (ellipsis_rank > 0 && !absl::StrContains(output_, kEllipsis)) {
      return InvalidArgument(
          "Output contains ", ellipsis_rank,
          " broadcasting dimension(s) but no ellipsis (...) was found in the output subscripts.");
    }
    const Labels labels = Expand(output_, ellipsis_rank);
    RETURN_IF_ERROR(terms[0].Keep(labels + terms[1].labels));
    if (context.input_count() == 2) {
      RETURN_IF_ERROR(terms[1].Keep(labels + terms[0].labels));
      // The product's columns come last, so this can save transposing it.
      if (!right_is_constant_ && !labels.empty() && !Has(terms[1].labels, labels.back()))
        std::swap(terms[0], terms[1]);
      ASSIGN_OR_RETURN(terms[0], Contract(terms[0], terms[1], labels, context));
    }
    ASSIGN_OR_RETURN(const Tensor result, Spread(terms[0], labels));
    return context.SetOutput(0, CastTo(result, context.node().outputs[0].dtype));
  }

 private:
  absl::StatusOr<Term> ReadTerm(const KernelContext& context, int index) const {
    const Tensor& input = context.input(index);
    Labels labels = Expand(inputs_[index], input.rank() + 1 - std::ssize(inputs_[index]));
    if (std::ssize(labels) != input.rank()) {
      return InvalidArgument("Expected input ", index, " to have rank ", labels.size(),
                             " but got: ", input.rank());
    }
    ASSIGN_OR_RETURN(Tensor tensor, CastTo(input, dtype_));
    return Term{std::move(tensor), std::move(labels)};
  }

  // Only the axes of an ellipsis broadcast.
  static absl::Status CheckSizes(const std::array<Term, 2>& terms) {
    const Labels labels = terms[0].labels + terms[1].labels;
    const Shape sizes = terms[0].tensor.shape() + terms[1].tensor.shape();
    for (size_t i = 0; i < sizes.size(); ++i) {
      const int64_t first = sizes[PlaceOf(labels, labels[i])];
      if (labels[i] >= 0 && sizes[i] != first) {
        return InvalidArgument("Expected dimension ", first, " for the label '",
                               std::string(1, static_cast<char>(labels[i])), "' but got dimension ",
                               sizes[i]);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Term> Contract(const Term& left, const Term& right, const Labels& output,
                                const KernelContext& context) const {
    const auto is_shared = [&](int64_t label) {
      return label < 0 || (Has(left.labels, label) && Has(right.labels, label));
    };
    const Labels batch = Where(output, is_shared);
    const Labels summed = Where(right.labels, [&](int64_t label) { return !Has(output, label); });
    const Labels rows = Where(left.labels, std::not_fn(is_shared));
    const Labels columns = Where(right.labels, std::not_fn(is_shared));
    ASSIGN_OR_RETURN(const Tensor a, left.AsMatrices(batch, rows, summed));
    ASSIGN_OR_RETURN(const Tensor b, right.AsMatrices(batch, summed, columns));
    ASSIGN_OR_RETURN(Shape shape, product_.ResultShape(a, b));
    shape.resize(batch.size());
    ASSIGN_OR_RETURN(Tensor result,
                     Tensor::Allocate(dtype_, shape + left.SizesOf(rows) + right.SizesOf(columns)));
    RETURN_IF_ERROR(product_.Multiply(a, b, {}, result, context));
    return Term{std::move(result), batch + rows + columns};
  }

  // A label that the output has twice makes a diagonal.
  static absl::StatusOr<Tensor> Spread(const Term& term, const Labels& labels) {
    if (labels.size() == term.labels.size()) return term.Arranged(labels);
    Term out{Tensor(), labels};
    ASSIGN_OR_RETURN(out.tensor, Zeros(term.tensor.dtype(), term.SizesOf(labels)));
    CopyBlock(term.tensor.shape(), term.tensor, RowMajor(term.tensor.shape()), out.tensor,
              out.Along(term.labels));
    return out.tensor;
  }

  const std::vector<std::string> inputs_;
  const std::string output_;
  const DType dtype_;
  const bool right_is_constant_;
  const MatrixProduct product_;
};

KernelOr CreateEinsum(const KernelSetup& setup) {
  const auto equation = setup.node.Get<std::string>("equation");
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(equation, {{"...", "."}, {" ", ""}}), "->");
  if (sides.size() != 2)
    return InvalidArgument("Expecting exactly one '->' in einsum equation: ", equation);
  std::vector<std::string> inputs = absl::StrSplit(sides[0], ',');
  if (inputs.size() > 2 || inputs.size() != setup.node.inputs.size()) {
    return InvalidArgument("Expecting 1 or 2 input subscripts, one for each input, in equation '",
                           equation, "'");
  }
  const auto is_odd = [](const std::string& subscript) {
    return subscript.size() > kMaxRank || std::ranges::count(subscript, kEllipsis) > 1;
  };
  const auto is_unknown = [&](char letter) {
    return letter != kEllipsis && (letter == ',' || !absl::StrContains(sides[0], letter));
  };
  if (std::ranges::any_of(inputs, is_odd) || is_odd(sides[1]) ||
      std::ranges::any_of(sides[1], is_unknown)) {
    return InvalidArgument(
        "the equation '", equation,
        "' has two ellipses in one subscript, or an output label that no input has");
  }
  ASSIGN_OR_RETURN(const DType dtype, ProductDType(setup.node.outputs[0].dtype));
  return std::make_unique<EinsumKernel>(std::move(inputs), sides[1], dtype,
                                        setup.constants.back().has_value(), setup.options);
}

}  // namespace

void RegisterEinsumOp(Registry& registry) {
  registry.Add(PureOp("Einsum(inputs: N*T) -> (output: T); equation: string"), CreateEinsum);
}

}  // namespace graphtap
