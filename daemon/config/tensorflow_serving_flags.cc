#include "daemon/config/tensorflow_serving_flags.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/config/tensorflow_serving_files.h"
#include "graphtap/base/file_system.h"
#include "program/command.h"
#include "program/config_table.h"

namespace graphtap {
namespace {

constexpr auto kTranslatedFlags =
    std::to_array<absl::string_view>({"port",
                                      "grpc_socket_path",
                                      "rest_api_port",
                                      "rest_api_timeout_in_ms",
                                      "rest_api_enable_cors_support",
                                      "model_name",
                                      "model_base_path",
                                      "model_config_file",
                                      "model_config_file_poll_wait_seconds",
                                      "file_system_poll_wait_seconds",
                                      "enable_batching",
                                      "batching_parameters_file",
                                      "enable_model_warmup",
                                      "saved_model_tags",
                                      "tensorflow_intra_op_parallelism",
                                      "tensorflow_session_parallelism",
                                      "ssl_config_file",
                                      "monitoring_config_file",
                                      "grpc_channel_arguments",
                                      "enable_grpc_healthcheck_service",
                                      "enable_serialization_as_tensor_content"});

// Flags that are in neither list are ignored as well, unless they look like a mistake.
constexpr auto kIgnoredFlags = std::to_array<absl::string_view>(
    {"allow_version_labels_for_unavailable_models", "enable_per_model_batching_parameters",
     "enable_profiler", "enable_signature_method_name_check", "flush_filesystem_caches",
     "grpc_max_threads", "load_retry_interval_micros", "max_num_load_retries", "num_load_threads",
     "num_request_iterations_for_warmup", "num_unload_threads", "per_process_gpu_memory_fraction",
     "platform_config_file", "remove_unused_fields_from_bundle_metagraph", "rest_api_num_threads",
     "tensorflow_inter_op_parallelism", "use_alts_credentials", "xla_cpu_compilation_enabled"});

using FlagValues = std::map<std::string, std::optional<std::string>>;

// Reads typed values. A flag that is absent, empty or wrong gives nothing, so a caller reads all
// that it needs and then asks status() about mistakes.
class FlagReader {
 public:
  explicit FlagReader(const FlagValues& values) : values_(values) {}

  std::string Text(const std::string& name) {
    const auto found = values_.find(name);
    if (found == values_.end()) return "";
    if (!found->second) Reject(name, "needs a value, as in --" + name + "=VALUE");
    return found->second.value_or("");
  }

  std::optional<int64_t> Integer(const std::string& name) {
    const std::string text = Text(name);
    if (int64_t number = 0; absl::SimpleAtoi(text, &number)) return number;
    if (!text.empty()) Reject(name, "must be a whole number");
    return std::nullopt;
  }

  std::optional<bool> Bool(const std::string& name) {
    const auto found = values_.find(name);
    if (found == values_.end()) return std::nullopt;
    if (bool value = false; absl::SimpleAtob(found->second.value_or("true"), &value)) return value;
    Reject(name, "must be true or false");
    return std::nullopt;
  }

  void Reject(const std::string& name, absl::string_view reason) {
    status_.Update(WrongUsage(absl::StrCat("--", name, " ", reason)));
  }

  const absl::Status& status() const { return status_; }

 private:
  const FlagValues& values_;
  absl::Status status_;
};

// To start without a flag that guards access would leave the server more open than its owner
// thinks.
absl::Status CheckIgnorable(const std::string& name, const std::optional<std::string>& value) {
  static const LazyRE2 kGuard = {
      "ssl|tls|alts|auth|cred|cert|token|secur|verif|passw|restrict|address|host|origin|(^|_)acl"};
  const bool is_known = std::ranges::count(kIgnoredFlags, name) > 0;
  const std::string hint = is_known ? "" : DidYouMean(name, kTranslatedFlags);
  if (!hint.empty()) return WrongUsage(absl::StrCat("graphtapd has no flag '--", name, "'", hint));
  bool is_on = true;
  const bool is_off = absl::SimpleAtob(value.value_or("true"), &is_on) && !is_on;
  if (is_off || !RE2::PartialMatch(name, *kGuard)) return absl::OkStatus();
  return WrongUsage(
      absl::StrCat("--", name,
                   " may guard access, and graphtapd cannot honour it. Use "
                   "--token-file, --ssl_config_file or --tls-client-ca-file instead."));
}

void TranslateChannelArguments(FlagReader& flags, ConfigDraft::Table& settings) {
  const std::string arguments = flags.Text("grpc_channel_arguments");
  for (const absl::string_view argument : absl::StrSplit(arguments, ',', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> pair =
        absl::StrSplit(argument, absl::MaxSplits('=', 1));
    int64_t bytes = 0;
    if (pair.second.empty()) {
      flags.Reject("grpc_channel_arguments", "must be KEY=VALUE,KEY=VALUE");
    } else if (pair.first == "grpc.max_receive_message_length" &&
               absl::SimpleAtoi(pair.second, &bytes)) {
      // A negative length stands for no limit, and so becomes the highest.
      settings.SetText("http.max_body_bytes", absl::StrCat(std::min<uint64_t>(bytes, kGiB)));
    } else {
      settings.SetText("grpc.channel_arguments." + ConfigTable::Quote(pair.first), pair.second);
    }
  }
}

ServingPorts TranslateNetwork(FlagReader& flags, ConfigDraft& draft) {
  ConfigDraft::Table& settings = draft.settings;
  settings.SetText("grpc.socket", draft.Path(flags.Text("grpc_socket_path")));
  if (flags.Bool("enable_serialization_as_tensor_content") == true)
    settings.SetToml("grpc.tensor_content", "true");
  if (flags.Bool("rest_api_enable_cors_support") == true)
    settings.SetToml("http.allowed_origins", R"(["*"])");
  flags.Bool("enable_grpc_healthcheck_service");  // It is always on.
  TranslateChannelArguments(flags, settings);
  if (const std::string path = flags.Text("ssl_config_file"); !path.empty()) {
    settings.SetText("tls.ssl_config_file", draft.Path(path));
    settings.SetToml("tls.http", "false");  // Its REST clients do not expect TLS.
  }
  const auto address = [&](const std::string& name, int64_t otherwise) {
    const int64_t port = flags.Integer(name).value_or(otherwise);
    return port != 0 ? absl::StrCat(":", port) : "";
  };
  return {address("rest_api_port", 0), address("port", 8500)};
}

void TranslateJobSettings(FlagReader& flags, ConfigDraft::Table& job) {
  if (const std::optional<int64_t> time = flags.Integer("rest_api_timeout_in_ms"); time > 0)
    job.SetText("request_timeout", absl::StrCat(*time, "ms"));
  // There, only the caller's deadline ends a gRPC call. Here a step must end before stuck_after.
  job.SetText("grpc_timeout", "10m");
  if (const std::optional<int64_t> time = flags.Integer("file_system_poll_wait_seconds"))
    job.SetText("poll_every", absl::StrCat(std::max<int64_t>(*time, 0), "s"));
  for (const char* const name :
       {"tensorflow_session_parallelism", "tensorflow_intra_op_parallelism"}) {
    if (const std::optional<int64_t> count = flags.Integer(name); count > 0)
      job.SetToml("threads", absl::StrCat(*count));
  }
  if (flags.Bool("enable_model_warmup") == false) job.SetToml("warm_up", "false");
  std::vector<std::string> tags =
      absl::StrSplit(flags.Text("saved_model_tags"), ',', absl::SkipEmpty());
  // The default picks that graph too, and also suits a model that has no tags.
  if (tags.empty() || tags == std::vector<std::string>{"serve"}) return;
  std::ranges::transform(tags, tags.begin(), ConfigTable::Quote);
  job.SetToml("tags", absl::StrCat("[", absl::StrJoin(tags, ", "), "]"));
}

absl::Status TranslateModels(FlagReader& flags, ConfigDraft& draft) {
  const std::string name = flags.Text("model_name");
  const std::string base_path = flags.Text("model_base_path");
  const std::string file = flags.Text("model_config_file");
  const std::optional<int64_t> period = flags.Integer("model_config_file_poll_wait_seconds");
  RETURN_IF_ERROR(flags.status());
  if (!file.empty()) {
    if (period > 0) draft.settings.SetText("reload_every", absl::StrCat(*period, "s"));
    return TranslateModelConfigFile(file, draft);
  }
  if (base_path.empty()) return WrongUsage("Give --model_base_path or --model_config_file.");
  draft.AddJob(name.empty() ? "default" : name, base_path);
  return absl::OkStatus();
}

}  // namespace

std::optional<TensorFlowServingFlags> TensorFlowServingFlags::Take(std::vector<char*>& arguments) {
  static const LazyRE2 kFlag = {R"((?s)--(port|[\w.]*_[\w.]*)(=.*)?)", RE2::Latin1};
  TensorFlowServingFlags flags;
  std::vector<char*> others;
  bool has_known_one = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    char* const argument = arguments[i];
    std::string name;
    std::string value;
    if (!RE2::FullMatch(argument, *kFlag, &name, &value)) {
      others.push_back(argument);
      continue;
    }
    // graphtapd's own flags may have their value in the next word, so these may too.
    if (value.empty() && i + 1 < arguments.size() && arguments[i + 1][0] != '-')
      value = absl::StrCat("=", arguments[++i]);
    flags.values_[name] = value.empty() ? std::nullopt : std::optional(value.substr(1));
    has_known_one |=
        std::ranges::count(kTranslatedFlags, name) + std::ranges::count(kIgnoredFlags, name) > 0;
  }
  if (!has_known_one) return std::nullopt;
  arguments = std::move(others);
  return flags;
}

std::string TensorFlowServingFlags::Describe() {
  constexpr size_t kWidth = 100;
  std::string text = "TensorFlow Serving's flags, each written as NAME=VALUE:";
  size_t column = kWidth;
  for (const absl::string_view name : kTranslatedFlags) {
    const bool fits = column + name.size() < kWidth;
    absl::StrAppend(&text, fits ? " --" : "\n--", name);
    column = (fits ? column : 0) + name.size() + 3;
  }
  return text + "\n\n";
}

bool TensorFlowServingFlags::AddImageDefaults() {
  const std::string name(absl::NullSafeStringView(std::getenv("MODEL_NAME")));
  const char* const base_path = std::getenv("MODEL_BASE_PATH");
  const bool names_a_model =
      values_.contains("model_base_path") || values_.contains("model_config_file");
  if (name.empty() || (names_a_model && std::getenv("GRAPHTAP_IMAGE") == nullptr)) return false;
  values_.insert(
      {{"rest_api_port", "8501"},
       {"model_name", name},
       {"model_base_path", JoinPath(base_path != nullptr ? base_path : "/models", name)}});
  return true;
}

absl::StatusOr<ServingPorts> TensorFlowServingFlags::Translate(ConfigDraft& draft) const {
  for (const auto& [name, value] : values_) {
    if (std::ranges::count(kTranslatedFlags, name) > 0) continue;
    RETURN_IF_ERROR(CheckIgnorable(name, value));
    draft.ignored.push_back("--" + name);
  }
  FlagReader flags(values_);
  ServingPorts ports = TranslateNetwork(flags, draft);
  TranslateJobSettings(flags, draft.every_job);
  const std::string monitoring_file = flags.Text("monitoring_config_file");
  const std::string batching_file = flags.Text("batching_parameters_file");
  const bool batches = flags.Bool("enable_batching").value_or(false);
  if (!batches && !batching_file.empty())
    flags.Reject("batching_parameters_file", "needs --enable_batching");
  RETURN_IF_ERROR(TranslateModels(flags, draft));
  if (batches) RETURN_IF_ERROR(TranslateBatchingFile(batching_file, draft));
  if (!monitoring_file.empty()) RETURN_IF_ERROR(TranslateMonitoringFile(monitoring_file, draft));
  return ports;
}

}  // namespace graphtap
