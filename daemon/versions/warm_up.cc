#include "daemon/versions/warm_up.h"

#include "base/status.h"
#include "graphtap/reader/record_file.h"
#include "proto/wire.h"
#include "recorder/held_events.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

constexpr int kMaxWarmUpRecords = 1000;

// Field numbers in TensorFlow Serving's PredictionLog and the messages in it.
constexpr int kPredictLog = 6;
constexpr int kRequest = 1;
constexpr int kModelSpec = 1;
constexpr int kSignatureName = 3;
constexpr int kInputs = 2;
constexpr int kKey = 1;
constexpr int kValue = 2;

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
  const absl::string_view request = FindBytes(FindBytes(log, kPredictLog), kRequest);
  if (request.empty()) return absl::OkStatus();  // It is for another method.
  ASSIGN_OR_RETURN(const Endpoint* endpoint,
                   version.FindEndpoint(FindBytes(FindBytes(request, kModelSpec), kSignatureName)));
  std::map<absl::string_view, absl::string_view> inputs;
  for (WireReader reader(request); reader.Next(BytesField(kInputs));) {
    const absl::string_view entry = reader.GetBytes();
    inputs[FindBytes(entry, kKey)] = FindBytes(entry, kValue);
  }
  Ports given = endpoint->optional_inputs;
  std::erase_if(given, [&](const Port& port) { return !inputs.contains(port.key); });
  ASSIGN_OR_RETURN(endpoint, version.WithOptionalInputs(*endpoint, given));
  std::vector<Tensor> feeds;
  for (const Port& port : endpoint->inputs) {
    proto::TensorProto tensor;
    if (!inputs.contains(port.key) || !ParseMessage(inputs[port.key], tensor))
      return InvalidArgument("it lacks the input '", port.key, "'");
    ASSIGN_OR_RETURN(feeds.emplace_back(), FromProto(tensor));
  }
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

absl::Status ForEachWarmUpRequest(const Version& version, const std::string& path,
                                  RequestVisitor visit) {
  const std::string requests = JoinPath(path, "assets.extra/tf_serving_warmup_requests");
  return LocalFileSystem().Stat(requests).ok() ? VisitFile(requests, version, visit)
                                               : absl::OkStatus();
}

absl::Status WarmUp(const Version& version, const std::string& path,
                    const std::atomic<bool>* cancelled) {
  const RunOptions options{.timeout = version.job().serving->timeout, .cancelled = cancelled};
  const auto run = [&](const Endpoint& endpoint, std::span<const Tensor> feeds) {
    return RunQuietly(endpoint, feeds, options);
  };
  RETURN_IF_ERROR(ForEachWarmUpRequest(version, path, run));
  for (const auto& [name, endpoint] : version.endpoints()) {
    if (endpoint.plan.ok() && !(*endpoint.plan)->changes_state())
      RunOnZeros(endpoint, options).IgnoreError();
  }
  return absl::OkStatus();
}

}  // namespace graphtap
