#include "daemon/messages/estimator.h"

namespace graphtap {
namespace {

absl::Status Unexpected(absl::string_view key, const Tensor& output, absl::string_view expected) {
  return InvalidArgument("Expected output '", key, "' to be ", expected, ", and it is ",
                         DTypeName(output.dtype()), " ", ShapeText(output.shape()));
}

}  // namespace

absl::Status CheckTakesExamples(const Ports& inputs) {
  if (inputs.size() == 1 && inputs[0].key == "inputs" && inputs[0].dtype == DType::kString)
    return absl::OkStatus();
  return InvalidArgument(
      "To classify or regress, a signature must have one string input called 'inputs'; this one "
      "takes ",
      ListKeys(inputs));
}

absl::StatusOr<std::span<const float>> FindRegression(const Answer& answer) {
  const int64_t rows = answer.inputs[0].size();
  const Tensor* const values = answer.Find("outputs");
  if (values == nullptr) return InvalidArgument("No regression outputs found in the signature");
  if (values->dtype() != DType::kFloat ||
      (values->shape() != Shape{rows} && values->shape() != Shape{rows, 1})) {
    return Unexpected("outputs", *values, absl::StrCat("float [", rows, "] or [", rows, ",1]"));
  }
  return values->values<float>();
}

absl::StatusOr<Classification> FindClassification(const Answer& answer) {
  const Tensor* const classes = answer.Find("classes");
  const Tensor* const scores = answer.Find("scores");
  const Tensor* const either = classes != nullptr ? classes : scores;
  if (either == nullptr) return InvalidArgument("The signature has neither 'classes' nor 'scores'");
  const Shape shape = {answer.inputs[0].size(), either->rank() == 2 ? either->shape()[1] : -1};
  if (classes != nullptr && (classes->dtype() != DType::kString || classes->shape() != shape))
    return Unexpected("classes", *classes, "string " + ShapeText(shape));
  if (scores != nullptr && (scores->dtype() != DType::kFloat || scores->shape() != shape))
    return Unexpected("scores", *scores, "float " + ShapeText(shape));
  return Classification{classes, scores, shape[0], shape[1]};
}

}  // namespace graphtap
