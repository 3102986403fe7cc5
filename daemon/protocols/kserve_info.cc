#include "daemon/protocols/kserve_info.h"

#include "base/text.h"
#include "daemon/messages/kserve/datatypes.h"
#include "daemon/messages/plain_tensor.h"

namespace graphtap {
namespace {

// What Triton reports for a model whose config does not say, and which can take a batch. Clients
// tell by it whether shapes start with the batch. It limits nothing here.
constexpr int64_t kNominalBatchSize = 4;

bool StartsWithBatch(const Port& port) {
  return port.shape.dims && port.shape.dims->size() > 1 && port.shape.dims->front() == -1;
}

// Adds a port to the config's inputs or outputs, unless its file lists it. Either way, it fills in
// what the file leaves out.
template <typename Entry>
Entry& CompleteEntry(const Port& port, bool is_batched,
                     google::protobuf::RepeatedPtrField<Entry>& entries) {
  const auto listed =
      std::ranges::find_if(entries, [&](const Entry& e) { return e.name() == port.key; });
  Entry& entry = listed != entries.end() ? *listed : *entries.Add();
  entry.set_name(port.key);
  entry.set_data_type(DatatypeOf(PlainType(port.dtype)).in_config);
  if (!entry.dims().empty()) return entry;
  // KServe has no way to say that the rank is unknown.
  const Shape dims =
      PlainShape(port.dtype, port.shape).dims.value_or(Shape(is_batched ? 2 : 1, -1));
  for (size_t i = is_batched ? 1 : 0; i < dims.size(); ++i) entry.add_dims(dims[i]);
  return entry;
}

inference::ModelConfig CompleteConfig(const Version& version) {
  const JobConfig& job = version.job();
  const Endpoint& endpoint = version.DefaultOrFirstEndpoint();
  inference::ModelConfig config = TritonModelOf(job).config;
  config.set_name(job.name);
  constexpr std::array kPlatforms = {"tensorflow_graphdef", "tensorflow_savedmodel",
                                     "onnxruntime_onnx"};
  config.set_platform(kPlatforms[static_cast<size_t>(version.kind())]);
  config.set_backend(version.kind() == ModelFile::Kind::kOnnx ? "onnxruntime" : "tensorflow");

  if (config.max_batch_size() == 0 && config.input().empty() && config.output().empty() &&
      std::ranges::all_of(endpoint.AllInputs(), StartsWithBatch) &&
      std::ranges::all_of(endpoint.outputs, StartsWithBatch))
    config.set_max_batch_size(
        static_cast<int>(std::max(job.serving->max_batch_rows, kNominalBatchSize)));
  const bool is_batched = config.max_batch_size() > 0;
  for (const Port& port : endpoint.inputs) CompleteEntry(port, is_batched, *config.mutable_input());
  for (const Port& port : endpoint.optional_inputs)
    CompleteEntry(port, is_batched, *config.mutable_input()).set_optional(true);
  const bool lists_outputs = !config.output().empty();
  for (const Port& port : endpoint.outputs) {
    if (!lists_outputs || TritonModelOf(job).FindOutput(port.key) != nullptr)
      CompleteEntry(port, is_batched, *config.mutable_output());
  }
  return config;
}

void DescribeEntries(const auto& entries, bool is_batched, auto& tensors) {
  for (const auto& entry : entries) {
    auto& tensor = *tensors.Add();
    tensor.set_name(entry.name());
    const std::string type = inference::DataType_Name(entry.data_type()).substr(strlen("TYPE_"));
    tensor.set_datatype(type == "STRING" ? "BYTES" : type);
    if (is_batched) tensor.add_shape(-1);
    tensor.mutable_shape()->MergeFrom(entry.dims());
  }
}

struct ServedVersion {
  std::shared_ptr<const VersionSet> all;
  std::shared_ptr<Version> chosen;
};

absl::StatusOr<ServedVersion> FindServed(const Catalog& catalog, const std::string& model,
                                         std::optional<int64_t> number) {
  ServedVersion served;
  ASSIGN_OR_RETURN(served.all, catalog.Find(model));
  if (served.all != nullptr) served.chosen = served.all->Find({number}).value_or(nullptr);
  if (served.chosen == nullptr) return UnknownModel(model, number);
  return served;
}

}  // namespace

inference::ServerMetadataResponse DescribeServer() {
  inference::ServerMetadataResponse server;
  server.set_name("graphtap");
  server.set_version(GRAPHTAP_VERSION);
  for (const char* const name :
       {"binary_tensor_data", "classification", "model_configuration", "model_repository"})
    server.add_extensions(name);
  return server;
}

absl::StatusOr<inference::ModelConfig> DescribeConfig(const Catalog& catalog,
                                                      const std::string& model,
                                                      std::optional<int64_t> version) {
  ASSIGN_OR_RETURN(const ServedVersion served, FindServed(catalog, model, version));
  return CompleteConfig(*served.chosen);
}

absl::StatusOr<inference::ModelMetadataResponse> DescribeModel(const Catalog& catalog,
                                                               const std::string& model,
                                                               std::optional<int64_t> version) {
  ASSIGN_OR_RETURN(const ServedVersion served, FindServed(catalog, model, version));
  const inference::ModelConfig config = CompleteConfig(*served.chosen);
  inference::ModelMetadataResponse metadata;
  metadata.set_name(config.name());
  metadata.set_platform(config.platform());
  for (const std::shared_ptr<Version>& each : served.all->All()) {
    if (!version || each == served.chosen) metadata.add_versions(absl::StrCat(each->number()));
  }
  DescribeEntries(config.input(), config.max_batch_size() > 0, *metadata.mutable_inputs());
  DescribeEntries(config.output(), config.max_batch_size() > 0, *metadata.mutable_outputs());
  return metadata;
}

absl::StatusOr<inference::RepositoryIndexResponse> DescribeRepository(const Catalog& catalog,
                                                                      bool only_ready) {
  using Phase = VersionState::Phase;
  ASSIGN_OR_RETURN(const auto models, catalog.List());
  inference::RepositoryIndexResponse index;
  for (const std::shared_ptr<const VersionSet>& versions : models) {
    const std::string& name = versions->job()->name;
    const std::map<int64_t, VersionState> states = versions->states();
    if (states.empty() && !only_ready) index.add_models()->set_name(name);
    for (const auto& [number, state] : states) {
      const bool is_ready = catalog.IsReady(name, {number});
      if (only_ready && !is_ready) continue;
      auto& entry = *index.add_models();
      entry.set_name(name);
      entry.set_version(absl::StrCat(number));
      entry.set_state(is_ready ? "READY" : "UNAVAILABLE");
      if (state.phase == Phase::kLoading) entry.set_state("LOADING");
      if (state.phase == Phase::kAvailable && !is_ready) entry.set_reason("paused");
      if (state.phase == Phase::kEnd)
        entry.set_reason(state.error.ok() ? "unloaded" : ToValidUtf8(state.error.message()));
    }
  }
  return index;
}

absl::Status UnknownModel(const std::string& model, std::optional<int64_t> version) {
  return absl::NotFoundError(absl::StrCat("Request for unknown model: '", model, "' ",
                                          version ? absl::StrCat("version ", *version, " ") : "",
                                          "is not found"));
}

const TritonModel& TritonModelOf(const JobConfig& job) {
  static const TritonModel& none = *new TritonModel();
  return job.triton != nullptr ? *job.triton : none;
}

}  // namespace graphtap
