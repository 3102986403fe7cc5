#include "daemon/messages/prediction/examples.h"

#include "daemon/messages/estimator.h"
#include "daemon/messages/value_list.h"
#include "tensorflow_serving.pb.h"

namespace graphtap {
namespace {

namespace serving = tensorflow::serving;

absl::Status AddTask(absl::string_view message, std::vector<ExamplesRequest::Task>& tasks) {
  using Task = serving::MultiInferenceRequest::InferenceTask;
  if (tasks.size() == kMaxInferenceTasks)
    return InvalidArgument("The limit is ", kMaxInferenceTasks, " tasks.");
  const ModelChoice model = ModelChoice::Parse(FindBytes(message, Task::kModelSpecFieldNumber));
  const absl::string_view method = FindBytes(message, Task::kMethodNameFieldNumber);
  const bool classifies = method == "tensorflow/serving/classify";
  if (!classifies && method != "tensorflow/serving/regress") {
    return absl::UnimplementedError(
        "A task's method_name must be tensorflow/serving/classify or tensorflow/serving/regress.");
  }
  for (const ExamplesRequest::Task& earlier : tasks) {
    if (earlier.model.name != model.name) return InvalidArgument("The tasks must share one model.");
    if (earlier.model.signature == model.signature)
      return InvalidArgument("Two tasks have the signature ", Named(model.signature));
  }
  tasks.push_back({model, classifies});
  return absl::OkStatus();
}

absl::Status WriteRegressionResult(const Answer& answer, WireWriter& writer) {
  using Result = serving::RegressionResult;
  ASSIGN_OR_RETURN(const std::span<const float> values, FindRegression(answer));
  for (const float value : values) {
    writer.Nested(Result::kRegressionsFieldNumber,
                  [&] { writer.Float(Result::Regression::kValueFieldNumber, value); });
  }
  return absl::OkStatus();
}

absl::Status WriteClassificationResult(const Answer& answer, WireWriter& writer) {
  using Result = serving::ClassificationResult;
  ASSIGN_OR_RETURN(const Classification all, FindClassification(answer));
  const auto write_row = [&](int64_t row) {
    for (int64_t column = 0; column < all.columns; ++column) {
      writer.Nested(Result::Classifications::kClassesFieldNumber, [&] {
        writer.Bytes(Result::Class::kLabelFieldNumber, all.label(row, column));
        writer.Float(Result::Class::kScoreFieldNumber, all.score(row, column));
      });
    }
  };
  for (int64_t row = 0; row < all.rows; ++row)
    writer.Nested(Result::kClassificationsFieldNumber, [&] { write_row(row); });
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ExamplesRequest> ExamplesRequest::Parse(Kind kind, absl::string_view message) try {
  // All three messages have their input in one field, and the first two their model too.
  ExamplesRequest request{.input =
                              FindBytes(message, serving::RegressionRequest::kInputFieldNumber)};
  if (kind != Kind::kMultiInference) {
    const auto spec = FindBytes(message, serving::RegressionRequest::kModelSpecFieldNumber);
    request.tasks = {{ModelChoice::Parse(spec), kind == Kind::kClassify}};
    return request;
  }
  constexpr uint32_t kTasks = BytesField(serving::MultiInferenceRequest::kTasksFieldNumber);
  for (WireReader reader(message); reader.Next(kTasks);)
    RETURN_IF_ERROR(AddTask(reader.GetBytes(), request.tasks));
  if (request.tasks.empty()) return InvalidArgument("The request has no tasks.");
  return request;
} catch (const MalformedMessage&) {
  return InvalidArgument("The message is not a request of this method.");
}

absl::StatusOr<Tensor> ExamplesRequest::ReadExamples() const try {
  using List = serving::Input::ExampleListWithContext;
  absl::string_view list = FindBytes(input, serving::Input::kExampleListWithContextFieldNumber);
  const absl::string_view context = FindBytes(list, List::kContextFieldNumber);
  if (list.empty()) list = FindBytes(input, serving::Input::kExampleListFieldNumber);
  const ValueList examples(list, List::kExamplesFieldNumber, DType::kString);
  const int64_t count = examples.Count();
  if (count == 0) return InvalidArgument("Input is empty: it needs at least one example.");
  if ((context.size() + sizeof(std::string)) * count > kMaxExamplesBytes) {
    return InvalidArgument("With its context in every example, the request is over ",
                           FormatBytes(kMaxExamplesBytes));
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kString, {count}));
  RETURN_IF_ERROR(examples.CopyTo(tensor));
  // Two messages end to end read as one, in which the later value of a feature counts.
  for (std::string& example : tensor.mutable_values<std::string>())
    example.insert(0, context.data(), context.size());
  return tensor;
} catch (const MalformedMessage&) {
  return InvalidArgument("The input is not a list of examples.");
}

absl::StatusOr<std::string> ExamplesRequest::EncodeReply(Kind kind, bool classifies,
                                                         const Answer& answer) {
  std::string message;
  WireWriter writer(&message);
  absl::Status status;
  const auto write = [&](int model_field, int result_field) {
    WriteModelSpec(answer, model_field, writer);
    writer.Nested(result_field, [&] {
      status = classifies ? WriteClassificationResult(answer, writer)
                          : WriteRegressionResult(answer, writer);
    });
  };
  if (kind == Kind::kMultiInference) {
    using Result = serving::MultiInferenceResponse::InferenceResult;
    writer.Nested(serving::MultiInferenceResponse::kResultsFieldNumber, [&] {
      write(Result::kModelSpecFieldNumber, classifies
                                               ? int{Result::kClassificationResultFieldNumber}
                                               : int{Result::kRegressionResultFieldNumber});
    });
  } else {
    using Response = serving::RegressionResponse;  // That of Classify has the same fields.
    write(Response::kModelSpecFieldNumber, Response::kResultFieldNumber);
  }
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(writer.CheckSize());
  return message;
}

}  // namespace graphtap
