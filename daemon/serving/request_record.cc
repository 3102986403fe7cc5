#include "daemon/serving/request_record.h"

#include "base/units.h"
#include "graphtap/proto/event.pb.h"
#include "proto/stable_hash.h"
#include "runtime/tensor/summarize.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

using Recording = ServingConfig::Recording;

constexpr size_t kMaxPayloadBytes = 4 * kMiB;
constexpr size_t kMaxErrorBytes = 64 * kKiB;

bool WantsPayload(const Request& request) {
  const ServingConfig& config = *request.job->serving;
  if (config.recording != Recording::kFailures) return config.recording == Recording::kAll;
  if (request.outcome != Outcome::kOk) return true;
  // The id decides, so every host and every job that sees a request makes the same choice.
  return IsInShare(request.id, config.sample);
}

void AddPayload(const Request& request, proto::Request& record) {
  if (request.version == nullptr) return;  // It was refused, and its message has gone.
  const PayloadRules& rules = request.version->model().payload_rules();
  size_t room = kMaxPayloadBytes;
  const auto add = [&](const Ports& ports, const std::vector<Tensor>& tensors, auto& list) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (rules.Omits(ports[i].key, ports[i].tensor)) {
        record.add_omitted(ports[i].key);
        continue;
      }
      const size_t bytes = SizeInBytes(tensors[i]);
      if (bytes > room) {
        record.set_payload_is_cut(true);
        continue;
      }
      room -= bytes;
      proto::Request::NamedTensor& named = *list.Add();
      named.set_name(ports[i].key);
      *named.mutable_tensor() = ToProto(tensors[i]);
    }
  };
  if (request.inputs.empty()) {
    const absl::string_view message = request.exchange->message();
    if (message.empty()) return;
    // In a message that could not be read, there is no telling where the omitted inputs are.
    if (!rules.omitted.empty()) return record.add_omitted("body");
    record.set_salt(rules.MakeSalt());
    record.set_body(std::string(message.substr(0, room)));
    record.set_payload_is_cut(message.size() > room);
    return;
  }
  record.set_salt(rules.MakeSalt());
  add(request.endpoint->inputs, request.inputs, *record.mutable_inputs());
  add(request.endpoint->outputs, request.outputs, *record.mutable_outputs());
}

void AddBlackBox(const Request& request, const StepRecorder& step, proto::Request& record) {
  // A step may succeed and its reply still fail to encode. A replay must then expect the outputs.
  absl::StatusOr<std::vector<Tensor>> fetched = request.outputs;
  if (request.outputs.empty() && !request.status.ok()) fetched = request.status;
  *record.mutable_black_box() = request.version->model().black_box()->Describe(
      {(*request.endpoint->plan)->recipe(), request.inputs, fetched, step.notes(),
       step.change_count()});
}

}  // namespace

void RecordRequest(const Request& request, StepRecorder& step) {
  if (request.job->serving->recording == Recording::kOff) return;
  // These are reused, so that a record without a payload allocates nothing.
  thread_local proto::Request record;
  thread_local std::string serialized;
  record.Clear();
  record.set_http_status(request.exchange->HttpStatus(request.status));
  record.set_code(static_cast<int>(request.status.code()));
  record.set_outcome(static_cast<int>(request.outcome));
  const Api& api = request.exchange->api();
  record.mutable_method()->assign(api.method.data(), api.method.size());
  if (api.protocol != "rest")
    record.mutable_protocol()->assign(api.protocol.data(), api.protocol.size());
  if (request.endpoint != nullptr) record.set_signature(request.endpoint->name);
  if (request.version != nullptr) record.set_version(request.version->number());
  record.set_queue_nanoseconds(absl::ToInt64Nanoseconds(request.queue_time));
  record.set_run_nanoseconds(absl::ToInt64Nanoseconds(request.run_time));
  if (request.batch_size > 1) record.set_batch_size(request.batch_size);
  const bool has_payload = WantsPayload(request);
  const bool has_run = request.run_time != absl::ZeroDuration();
  if (has_payload) AddPayload(request, record);
  if (has_payload && has_run) AddBlackBox(request, step, record);
  // This fails only past 2 GiB, and a payload is cut far below that.
  std::ignore = record.SerializeToString(&serialized);
  const auto [source, trace] =
      request.status.ok() || !has_run ? Explanation() : step.ExplainFailure();
  step.writer().Request(request.id, request.logged_status.message().substr(0, kMaxErrorBytes),
                        serialized, {source, trace}, request.context);
  if (has_payload) {
    proto::Request().Swap(&record);
    std::string().swap(serialized);
  }
}

Receipt RecordRejection(Request& request, StepRecorder& recorder) {
  recorder.Begin();
  RecordRequest(request, recorder);
  ReleasePayload(request);
  return recorder.writer().End();
}

void ReleasePayload(Request& request) {
  request.in_flight.Set(Activity::kWaitingRequest);
  request.inputs.clear();
  request.outputs.clear();
  request.exchange->ReleaseMessage();
}

}  // namespace graphtap
