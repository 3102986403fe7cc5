#include "daemon/versions/warm_up.h"

#include "base/status.h"
#include "daemon/messages/prediction/predict.h"
#include "graphtap/reader/record_file.h"
#include "proto/wire.h"
#include "recorder/held_events.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

constexpr int kMaxWarmUpRecords = 1000;

// Field numbers in TensorFlow Serving's PredictionLog and PredictLog.
constexpr int kPredictLog = 6;
constexpr int kRequest = 1;

absl::Status RunQuietly(const Endpoint& endpoint, std::span<const Tensor> feeds,
                        RunOptions options) {
  HeldEvents held;
  Listener* const listener = &held;
  options.listeners = {&listener, 1};
  absl::Status status = (*endpoint.plan)->RunWith(feeds, options).status();
  held.Discard();
  return status;
}

absl::Status VisitRequest(absl::string_view log, const Version& version, RequestVisitor visit) try {
  const absl::string_view message = FindBytes(FindBytes(log, kPredictLog), kRequest);
  if (message.empty()) return absl::OkStatus();  // It is for another method.
  ASSIGN_OR_RETURN(const PredictRequest request, PredictRequest::Parse(message));
  ASSIGN_OR_RETURN(const Endpoint* endpoint, version.FindEndpoint(request.model.signature));
  Ports given = endpoint->optional_inputs;
  std::erase_if(given, [&](const Port& port) { return !request.inputs.contains(port.key); });
  ASSIGN_OR_RETURN(endpoint, version.Specialize(*endpoint, given, request.output_filter));
  ASSIGN_OR_RETURN(const std::vector<Tensor> feeds, request.ReadInputs(endpoint->inputs));
  return visit(*endpoint, feeds);
} catch (const MalformedMessage&) {
  return InvalidArgument("it is not a PredictionLog");
}

absl::Status VisitFile(const std::string& path, const Version& version, RequestVisitor visit) {
  ASSIGN_OR_RETURN(const std::unique_ptr<RecordFile> file, RecordFile::Open(path));
  int count = 0;
  for (RecordBatch batch; !batch.end;) {
    RETURN_IF_ERROR(file->Read(batch));
    if (batch.damage || (batch.end && batch.end->truncated_bytes > 0))
      return absl::DataLossError(path + " is damaged or cut off");
    for (const Record& record : batch.records) {
      if (++count > kMaxWarmUpRecords)
        return InvalidArgument(path, " has over ", kMaxWarmUpRecords, " records");
      RETURN_IF_ERROR(Within(absl::StrCat(path, ": record ", count),
                             VisitRequest(record.payload, version, visit)));
    }
  }
  return absl::OkStatus();
}

absl::Status RunOnZeros(const Endpoint& endpoint, const RunOptions& options) {
  std::vector<Tensor> feeds;
  for (const Port& port : endpoint.inputs) {
    Shape shape = port.shape.dims.value_or(Shape{1});
    std::ranges::replace(shape, -1, 1);
    ASSIGN_OR_RETURN(feeds.emplace_back(), Zeros(port.dtype, std::move(shape)));
  }
  return RunQuietly(endpoint, feeds, options);
}

}  // namespace

absl::Status ForEachWarmUpRequest(const Version& version, RequestVisitor visit) {
  const std::string requests =
      JoinPath(version.directory(), "assets.extra/tf_serving_warmup_requests");
  return LocalFileSystem().Stat(requests).ok() ? VisitFile(requests, version, visit)
                                               : absl::OkStatus();
}

absl::Status WarmUp(const Version& version, const std::atomic<bool>* cancelled) {
  const RunOptions options{.timeout = version.job().serving->timeout, .cancelled = cancelled};
  const auto run = [&](const Endpoint& endpoint, std::span<const Tensor> feeds) {
    return RunQuietly(endpoint, feeds, options);
  };
  RETURN_IF_ERROR(ForEachWarmUpRequest(version, run));
  for (const auto& [name, endpoint] : version.endpoints()) {
    if (endpoint.plan.ok() && !(*endpoint.plan)->changes_state())
      RunOnZeros(endpoint, options).IgnoreError();
  }
  return absl::OkStatus();
}

}  // namespace graphtap
