// Reads any bytes as each of the messages that gRPC and KServe carry.

#include <cstdlib>

#include "daemon/messages/kserve/infer_grpc.h"
#include "daemon/messages/kserve/infer_http.h"
#include "daemon/messages/kserve/route.h"
#include "daemon/messages/kserve/triton_model.h"
#include "daemon/messages/prediction/examples.h"
#include "daemon/messages/prediction/predict.h"
#include "http/request_id.h"
#include "runtime/tensor/summarize.h"
#include "runtime/tensor/tensor_proto.h"
#include "tensorflow_serving.pb.h"

namespace graphtap {
namespace {

void Insist(bool condition) {
  if (!condition) std::abort();
}

constexpr std::array kTriedTypes = {DType::kFloat,  DType::kDouble,   DType::kHalf,
                                    DType::kInt8,   DType::kInt64,    DType::kBool,
                                    DType::kString, DType::kComplex64};

// Protobuf's own parser must find in a reply the tensor that was put there.
void ReadPredict(absl::string_view bytes) {
  const absl::StatusOr<PredictRequest> request = PredictRequest::Parse(bytes);
  if (!request.ok()) return;
  for (const DType dtype : kTriedTypes) {
    const Ports ports = {{"x", "", dtype}};
    MatchInputs(request->inputs, {}, ports).IgnoreError();
    const absl::StatusOr<std::vector<Tensor>> inputs = request->ReadInputs(ports);
    if (!inputs.ok()) continue;
    const Tensor& input = inputs->front();
    Insist(SizeInBytes(input) <= kMaxFilledBytes + 32 * bytes.size());
    if (input.size() > 10'000) continue;  // The rest would be slow.
    tensorflow::serving::PredictResponse reply;
    Insist(
        reply.ParseFromString(EncodePredictResponse({*inputs, ports, *inputs}, {}, false).value()));
    Insist(ToProto(FromProto(reply.outputs().at("x")).value()).SerializeAsString() ==
           ToProto(input).SerializeAsString());
  }
}

void ReadTasks(absl::string_view bytes) {
  using Kind = ExamplesRequest::Kind;
  for (const Kind kind : {Kind::kClassify, Kind::kMultiInference}) {
    const absl::StatusOr<ExamplesRequest> request = ExamplesRequest::Parse(kind, bytes);
    if (request.ok()) request->ReadExamples().IgnoreError();
  }
}

TritonModel ReshapingModel() {
  TritonModel model;
  model.config.set_max_batch_size(4);
  inference::ModelInput& input = *model.config.add_input();
  input.set_name("x");
  input.add_dims(-1);
  for (const int64_t size : {1, -1}) input.mutable_reshape()->add_shape(size);
  return model;
}

void Infer(const absl::StatusOr<InferRequest>& request, size_t message_size) {
  static const std::array kModels = {TritonModel(), ReshapingModel()};
  if (!request.ok()) return;
  for (const DType dtype : kTriedTypes) {
    const Ports ports = {{"x", "", dtype}};
    if (!request->FindGiven({}, ports).ok()) return;
    for (const TritonModel& model : kModels) {
      Insist(CheckRequestId(request->ToCall(model).id).ok());
      const absl::StatusOr<std::vector<Tensor>> inputs = request->ReadInputs(ports, model);
      if (!inputs.ok()) continue;
      Insist(SizeInBytes(inputs->front()) <= 32 * (message_size + 1));
      const Answer answer{*inputs, ports, *inputs};
      const auto outputs = request->options.SelectOutputs(answer, model);
      if (!outputs.ok()) continue;
      EncodeInferBody(answer, request->options.id, *outputs).IgnoreError();
      inference::ModelInferResponse reply;
      Insist(reply.ParseFromString(EncodeInferMessage(answer, "", *outputs, false).value()));
      Insist(reply.raw_output_contents_size() == std::ssize(*outputs));
    }
  }
}

void ReadMessages(absl::string_view bytes) {
  ReadPredict(bytes);
  ReadTasks(bytes);
  InferAddress::Parse(bytes).IgnoreError();
  Infer(ParseInferMessage(bytes), bytes.size());
  // The JSON is the first line, if there are several.
  const size_t json_length = bytes.find('\n');
  Infer(ParseInferBody(bytes, json_length < bytes.size() ? absl::StrCat(json_length + 1) : ""),
        bytes.size());
  Infer(ParseInferBody(bytes, "0"), bytes.size());
  Insist(CheckRequestId(PeekAtInferId(bytes)).ok());
  KServeRoute::Parse(bytes).IgnoreError();
}

}  // namespace
}  // namespace graphtap

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  graphtap::ReadMessages({reinterpret_cast<const char*>(data), size});
  return 0;
}
