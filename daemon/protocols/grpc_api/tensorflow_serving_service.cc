// TensorFlow Serving's PredictionService and ModelService.

#include "base/text.h"
#include "daemon/messages/estimator.h"
#include "daemon/messages/prediction/examples.h"
#include "daemon/messages/prediction/predict.h"
#include "daemon/protocols/grpc_api/grpc_methods.h"
#include "daemon/protocols/serving_info.h"
#include "graphtap/base/mutex.h"
#include "runtime/tensor/tensor_proto.h"
#include "tensorflow_serving.pb.h"

namespace graphtap {
namespace {

namespace serving = tensorflow::serving;
using ExamplesKind = ExamplesRequest::Kind;

constexpr Api kPredictApi = {"grpc", "predict", absl::StatusCode::kUnavailable,
                             absl::StatusCode::kFailedPrecondition};

// These are in the order of ExamplesKind.
constexpr std::array kExamplesApis = {
    Api{"grpc", "classify", absl::StatusCode::kUnavailable},
    Api{"grpc", "regress", absl::StatusCode::kUnavailable},
    Api{"grpc", "multi_inference", absl::StatusCode::kUnavailable}};

absl::Status MissingModelName() { return InvalidArgument("Missing ModelSpec name"); }

VersionChoice ChoiceOf(const ModelChoice& model) {
  return {model.version, model.label ? std::optional(std::string(*model.label)) : std::nullopt};
}

class PredictExchange final : public GrpcExchange {
 public:
  PredictExchange(PredictRequest request, bool sends_tensor_content,
                  std::shared_ptr<const std::string> message,
                  std::shared_ptr<GrpcResponder> responder)
      : GrpcExchange(std::move(message), std::move(responder)),
        request_(std::move(request)),
        sends_tensor_content_(sends_tensor_content) {}

  const Api& api() const override { return kPredictApi; }

  absl::StatusOr<Call> Parse(const JobConfig& /*job*/) override {
    return Call{request_.model.signature, request_.output_filter};
  }

  absl::StatusOr<Ports> FindOptionalInputs(const Ports& optional,
                                           const Ports& required) const override {
    return MatchInputs(request_.inputs, optional, required);
  }

  absl::StatusOr<std::vector<Tensor>> DecodeInputs(const Ports& ports) const override {
    return request_.ReadInputs(ports);
  }

  absl::Status EncodeOutputs(const Answer& answer) override {
    ASSIGN_OR_RETURN(reply(),
                     EncodePredictResponse(answer, request_.output_filter, sends_tensor_content_));
    return absl::OkStatus();
  }

 private:
  const PredictRequest request_;  // Once the message is released, only its filter is still valid.
  const bool sends_tensor_content_;
};

void Predict(const Catalog* catalog, bool sends_tensor_content, GrpcRequest call) {
  const auto message = std::make_shared<const std::string>(std::move(call.message));
  absl::StatusOr<PredictRequest> request = PredictRequest::Parse(*message);
  if (request.ok() && request->model.name.empty()) request = MissingModelName();
  if (!request.ok()) return call.responder->Respond(request.status(), "", call.id);
  const ModelChoice model = request->model;
  auto exchange = std::make_unique<PredictExchange>(*std::move(request), sends_tensor_content,
                                                    message, call.responder);
  catalog->Submit(MakeRequest(call, std::move(exchange)), std::string(model.name), ChoiceOf(model));
}

// Makes one reply of those to a call's tasks, or sends the first task's error. Thread-safe.
class TaskReplies {
 public:
  TaskReplies(size_t count, std::shared_ptr<GrpcResponder> responder)
      : responder_(std::move(responder)), replies_(count, ""), missing_(count) {}

  void Add(size_t task, absl::StatusOr<std::string> reply, const std::string& id)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    replies_[task] = std::move(reply);
    if (--missing_ > 0) return;
    std::string whole;
    for (const absl::StatusOr<std::string>& part : replies_) {
      if (!part.ok()) return responder_->Respond(part.status(), "", id);
      whole += *part;
    }
    responder_->Respond(absl::OkStatus(), std::move(whole), id);
  }

 private:
  const std::shared_ptr<GrpcResponder> responder_;
  Mutex mutex_;
  std::vector<absl::StatusOr<std::string>> replies_ ABSL_GUARDED_BY(mutex_);
  size_t missing_ ABSL_GUARDED_BY(mutex_);
};

// One task of a Classify, Regress or MultiInference call. Each task is a request of its own.
class TaskExchange final : public GrpcExchange {
 public:
  TaskExchange(ExamplesKind kind, ExamplesRequest request, size_t task,
               std::shared_ptr<const std::string> message, std::shared_ptr<TaskReplies> replies)
      : GrpcExchange(std::move(message), nullptr),
        kind_(kind),
        request_(std::move(request)),
        task_(task),
        replies_(std::move(replies)) {}

  const Api& api() const override { return kExamplesApis[static_cast<size_t>(kind_)]; }

  absl::StatusOr<Call> Parse(const JobConfig& /*job*/) override {
    return Call{request_.tasks[task_].model.signature};
  }

  absl::StatusOr<Ports> FindOptionalInputs(const Ports& /*optional*/,
                                           const Ports& /*required*/) const override {
    return Ports();
  }

  absl::StatusOr<std::vector<Tensor>> DecodeInputs(const Ports& ports) const override {
    RETURN_IF_ERROR(CheckTakesExamples(ports));
    ASSIGN_OR_RETURN(Tensor examples, request_.ReadExamples());
    return std::vector{std::move(examples)};
  }

  absl::Status EncodeOutputs(const Answer& answer) override {
    ASSIGN_OR_RETURN(reply(),
                     ExamplesRequest::EncodeReply(kind_, request_.tasks[task_].classifies, answer));
    return absl::OkStatus();
  }

  void Finish(const absl::Status& status, const std::string& id) override {
    replies_->Add(task_, status.ok() ? absl::StatusOr<std::string>(std::move(reply())) : status,
                  id);
  }

 private:
  const ExamplesKind kind_;
  const ExamplesRequest request_;
  const size_t task_;
  const std::shared_ptr<TaskReplies> replies_;
};

void RunTasks(const Catalog* catalog, ExamplesKind kind, GrpcRequest call) {
  const auto message = std::make_shared<const std::string>(std::move(call.message));
  absl::StatusOr<ExamplesRequest> request = ExamplesRequest::Parse(kind, *message);
  if (request.ok() && request->tasks[0].model.name.empty()) request = MissingModelName();
  if (!request.ok()) return call.responder->Respond(request.status(), "", call.id);

  const std::string model(request->tasks[0].model.name);
  VersionChoice choice = ChoiceOf(request->tasks[0].model);
  if (request->tasks.size() > 1) {
    // Otherwise a swap could have the tasks answered by different versions.
    if (const auto version = FindServable(*catalog, model, choice); version.ok())
      choice = {(*version)->number()};
  }
  const auto replies = std::make_shared<TaskReplies>(request->tasks.size(), call.responder);
  for (size_t task = 0; task < request->tasks.size(); ++task) {
    auto exchange = std::make_unique<TaskExchange>(kind, *request, task, message, replies);
    catalog->Submit(MakeRequest(call, std::move(exchange)), model, choice);
  }
}

absl::StatusOr<VersionChoice> ChoiceOf(const serving::ModelSpec& spec) {
  if (spec.name().empty()) return MissingModelName();
  if (spec.has_version()) return VersionChoice{spec.version().value()};
  return spec.has_version_label() ? VersionChoice{.label = spec.version_label()} : VersionChoice();
}

absl::Status GetStatus(const Catalog* catalog, const serving::GetModelStatusRequest& question,
                       serving::GetModelStatusResponse& reply) {
  ASSIGN_OR_RETURN(const VersionChoice choice, ChoiceOf(question.model_spec()));
  ASSIGN_OR_RETURN(const NumberedStates states,
                   FindVersionStates(*catalog, question.model_spec().name(), choice));
  for (const auto& [number, state] : states) {
    serving::ModelVersionStatus& entry = *reply.add_model_version_status();
    serving::ModelVersionStatus::State phase{};
    if (!serving::ModelVersionStatus::State_Parse(PhaseName(state.phase), &phase)) {
      return absl::InternalError("a version's state has no name in TensorFlow Serving's protocol");
    }
    entry.set_version(number);
    entry.set_state(phase);
    entry.mutable_status()->set_error_code(
        static_cast<serving::StatusProto::Code>(state.error.code()));
    entry.mutable_status()->set_error_message(ToValidUtf8(state.error.message()));
  }
  return absl::OkStatus();
}

void DescribePorts(const Ports& ports,
                   google::protobuf::Map<std::string, proto::TensorInfo>& infos) {
  for (const Port& port : ports) {
    proto::TensorInfo& info = infos[port.key];
    info.set_name(port.tensor);
    info.set_dtype(ToProto(port.dtype));
    *info.mutable_tensor_shape() = ToProto(port.shape);
  }
}

absl::Status GetMetadata(const Catalog* catalog, const serving::GetModelMetadataRequest& question,
                         serving::GetModelMetadataResponse& reply) {
  constexpr const char* kOnlyField = "signature_def";
  const auto& fields = question.metadata_field();
  if (fields.empty() || std::ranges::count(fields, kOnlyField) < fields.size())
    return InvalidArgument("The metadata_field must be given, and must be '", kOnlyField, "'.");
  ASSIGN_OR_RETURN(const VersionChoice choice, ChoiceOf(question.model_spec()));
  ASSIGN_OR_RETURN(const std::shared_ptr<Version> version,
                   FindServable(*catalog, question.model_spec().name(), choice));
  serving::SignatureDefMap signatures;
  for (const auto& [name, endpoint] : version->endpoints()) {
    proto::SignatureDef& signature = (*signatures.mutable_signature_def())[name];
    DescribePorts(endpoint.AllInputs(), *signature.mutable_inputs());
    DescribePorts(endpoint.outputs, *signature.mutable_outputs());
    signature.set_method_name(endpoint.method);
  }
  reply.mutable_model_spec()->set_name(question.model_spec().name());
  reply.mutable_model_spec()->mutable_version()->set_value(version->number());
  std::ignore = (*reply.mutable_metadata())[kOnlyField].PackFrom(signatures);
  return absl::OkStatus();
}

}  // namespace

void AddTensorFlowServingMethods(const Catalog* catalog, bool sends_tensor_content,
                                 GrpcMethods& methods) {
  const std::string prediction = "/tensorflow.serving.PredictionService/";
  methods[prediction + "Predict"] = {
      .handle = std::bind_front(Predict, catalog, sends_tensor_content), .has_tensors = true};
  for (const auto& [name, kind] : {std::pair("Classify", ExamplesKind::kClassify),
                                   {"Regress", ExamplesKind::kRegress},
                                   {"MultiInference", ExamplesKind::kMultiInference}})
    methods[prediction + name] = {.handle = std::bind_front(RunTasks, catalog, kind),
                                  .has_tensors = true};
  methods[prediction + "GetModelMetadata"].handle =
      Answering<serving::GetModelMetadataRequest, serving::GetModelMetadataResponse>(
          std::bind_front(GetMetadata, catalog));

  const std::string models = "/tensorflow.serving.ModelService/";
  methods[models + "GetModelStatus"].handle =
      Answering<serving::GetModelStatusRequest, serving::GetModelStatusResponse>(
          std::bind_front(GetStatus, catalog));
  methods[models + "HandleReloadConfigRequest"].handle = Refusing(RefuseControl());
}

}  // namespace graphtap
