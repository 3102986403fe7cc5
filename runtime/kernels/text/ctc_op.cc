// The decoder with which models of speech and handwriting turn their scores into labels.

#include "base/status.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/sparse/index_groups.h"
#include "runtime/kernels/text/rows.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// The scores have shape [steps, batch, classes].
absl::Status CtcGreedyDecoder(KernelContext& context, bool merges_repeats, int64_t given_blank) {
  const DType dtype = context.input(0).dtype();
  if (!IsOneOf(kFloatTypes, dtype)) return NoKernelFor(dtype);
  RETURN_IF_ERROR(CheckRank(context.input(0), 3, "inputs"));
  ASSIGN_OR_RETURN(const Tensor scores, CastTo(context.input(0), DType::kDouble));
  ASSIGN_OR_RETURN(const Indices lengths, Indices::Read(context.input(1), 1, "sequence_length"));
  const int64_t batch = scores.dim(1);
  const int64_t classes = scores.dim(2);
  if (lengths.size() != batch || given_blank < -classes || given_blank >= classes) {
    return InvalidArgument("inputs of shape ", ShapeText(scores.shape()), " do not suit ",
                           lengths.size(), " lengths and a blank_index of ", given_blank);
  }
  RETURN_IF_ERROR(
      lengths.CheckAllBelow(std::min<int64_t>(scores.dim(0), INT32_MAX) + 1, "sequence_length"));
  const int64_t blank = given_blank < 0 ? given_blank + classes : given_blank;
  ASSIGN_OR_RETURN(Indices labels, Indices::Zeros({scores.size() / classes}));
  ASSIGN_OR_RETURN(Indices ends, Indices::Zeros({batch}));
  ASSIGN_OR_RETURN(Tensor costs, Tensor::Allocate(DType::kDouble, {batch, 1}));
  int64_t count = 0;
  for (int64_t row = 0; row < batch; ++row) {
    double cost = 0;
    for (int64_t step = 0, previous = -1; step < lengths[row]; ++step) {
      const auto choices = scores.values<double>().subspan((step * batch + row) * classes, classes);
      const int64_t best = std::ranges::max_element(choices) - choices.begin();
      cost -= choices[best];
      if (best != blank && !(merges_repeats && best == previous))
        labels.mutable_data()[count++] = best;
      previous = best;
    }
    costs.mutable_values<double>()[row] = cost;
    ends.mutable_data()[row] = count;
  }
  ASSIGN_OR_RETURN(labels, FirstIndices(labels, count));
  context.set_output(1, labels.tensor());
  RETURN_IF_ERROR(SetSparseRows(context, {ends.begin(), ends.end()}, 0, 2));
  return context.SetOutput(3, CastTo(costs, dtype));
}

}  // namespace

void RegisterCtcOp(Registry& registry) {
  registry.Add(PureOp("CTCGreedyDecoder(inputs: T, sequence_length: int32) -> "
                      "(decoded_indices: int64, decoded_values: int64, decoded_shape: int64, "
                      "log_probability: T); merge_repeated=false, blank_index=-1, T=float")
                   .NeedsRealInputs(),
               WithAttrs(CtcGreedyDecoder, "merge_repeated", "blank_index"));
}

}  // namespace graphtap
