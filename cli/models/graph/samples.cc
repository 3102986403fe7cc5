#include "cli/models/graph/samples.h"

#include <random>

#include "base/status.h"
#include "cli/logs/log_files.h"
#include "cli/logs/reporter.h"
#include "graphtap/runtime/inspect.h"
#include "graphtap/runtime/npy.h"
#include "present/flight_records.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {

absl::StatusOr<std::vector<Sample>> ReadSampleFiles(const Flags::Pairs& feeds) {
  std::vector<Sample> samples;
  std::map<std::string, size_t> uses;
  for (const auto& [name, path] : feeds) {
    const size_t index = uses[name]++;
    if (index == samples.size()) samples.emplace_back();
    ASSIGN_OR_RETURN(samples[index][name], ReadNpy(path));
  }
  return samples;
}

absl::StatusOr<std::vector<Sample>> ReadRecordedSamples(const std::string& path) {
  constexpr size_t kMaxSamples = 1000;
  const ReadOptions options{.filter = {.kinds = {Kind::kRequest}}, .files = &LogFiles()};
  ASSIGN_OR_RETURN(const LogListing listing, ListLog(path, options));
  Reporter reporter;
  std::vector<Sample> samples;
  const auto visit = [&](const Batch& batch) -> absl::Status {
    reporter.Report(batch);
    for (const Value& value : batch.values) {
      const std::optional<proto::BlackBox> box = DecodeBlackBox(value);
      if (!box || box->code() != 0 || box->feed_values().empty()) continue;
      Sample& sample = samples.emplace_back();
      for (int i = 0; i < box->feed_values_size(); ++i) {
        ASSIGN_OR_RETURN(sample[box->feeds(i)], FromProto(box->feed_values(i)));
      }
      if (samples.size() == kMaxSamples) return absl::CancelledError("");
    }
    return absl::OkStatus();
  };
  for (const LogRun& run : listing.runs) {
    const absl::Status status = ReadRun(run, options, visit);
    if (absl::IsCancelled(status)) break;
    RETURN_IF_ERROR(status);
  }
  if (samples.empty())
    return absl::NotFoundError(path + " has no request with its payload; see record_requests");
  return samples;
}

std::optional<Sample> MakeRandomSample(const Graph& graph) {
  Sample sample;
  std::mt19937 random(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    if (node.op != "Placeholder") continue;
    std::optional<Shape> shape = node.Attr<PartialShape>("shape").value_or(PartialShape()).dims;
    if (!shape) return std::nullopt;
    absl::StatusOr<Tensor> value = Zeros(node.outputs[0].dtype, WithInspectedSizes(*shape));
    if (!value.ok()) return std::nullopt;
    if (value->dtype() == DType::kFloat) {
      for (float& element : value->mutable_values<float>())
        element = std::uniform_real_distribution(-1.0F, 1.0F)(random);
    }
    sample[std::string(node.name)] = *std::move(value);
  }
  return sample;
}

}  // namespace graphtap
