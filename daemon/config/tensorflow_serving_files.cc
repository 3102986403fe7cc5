#include "daemon/config/tensorflow_serving_files.h"

#include <set>

#include <absl/strings/str_join.h>

#include "daemon/config/config.h"
#include "daemon/config/text_proto.h"
#include "dashboard/metrics.h"
#include "program/config_table.h"
#include "tensorflow_serving.pb.h"

namespace graphtap {
namespace {

absl::Status TranslateModel(const tensorflow::serving::ModelConfig& model, ConfigDraft& draft) {
  if (model.name().empty() || model.base_path().empty())
    return InvalidArgument("it needs a name and a base_path");
  if (!model.model_platform().empty() && model.model_platform() != "tensorflow")
    return InvalidArgument("its model_platform is '", model.model_platform(),
                           "', not 'tensorflow'");
  if (model.has_logging_config()) draft.ignored.emplace_back("logging_config");

  ConfigDraft::Table& job = draft.AddJob(model.name(), model.base_path());
  const auto& policy = model.model_version_policy();
  if (policy.has_all()) job.SetText("versions", "all");
  if (policy.latest().num_versions() > 1)
    job.SetToml("versions", absl::StrCat(policy.latest().num_versions()));
  if (policy.has_specific())
    job.SetToml("versions",
                absl::StrCat("[", absl::StrJoin(policy.specific().versions(), ", "), "]"));
  const std::map<std::string, int64_t> labels(model.version_labels().begin(),
                                              model.version_labels().end());
  for (const auto& [label, version] : labels)
    job.SetToml("labels." + ConfigTable::Quote(label), absl::StrCat(version));
  return absl::OkStatus();
}

}  // namespace

absl::Status TranslateModelConfigFile(const std::string& path, ConfigDraft& draft) {
  tensorflow::serving::ModelServerConfig file;
  RETURN_IF_ERROR(ReadTextProto(path, file));
  // A file that is being written may be empty, which must not unload every model.
  if (!file.has_model_config_list()) return InvalidArgument(path, " has no model_config_list");
  std::set<std::string> names;
  for (const auto& model : file.model_config_list().config()) {
    const std::string where = absl::StrCat(path, ": config ", names.size() + 1);
    RETURN_IF_ERROR(Within(where, TranslateModel(model, draft)));
    if (!names.insert(model.name()).second)
      return InvalidArgument(where, ": another model is called '", model.name(), "'");
  }
  return absl::OkStatus();
}

absl::Status TranslateBatchingFile(const std::string& path, ConfigDraft& draft) {
  tensorflow::serving::BatchingParameters file;
  if (!path.empty()) RETURN_IF_ERROR(ReadTextProto(path, file));
  const auto limited = [](int64_t count) {
    return std::clamp<int64_t>(count, 1, kMaxQueuedRequests);
  };
  const int64_t size = limited(file.has_max_batch_size() ? file.max_batch_size().value() : 1000);
  const int64_t batches =
      limited(file.has_max_enqueued_batches() ? file.max_enqueued_batches().value() : 10);
  const bool has_smaller_steps =
      file.enable_large_batch_splitting().value() && file.has_max_execution_batch_size();
  const absl::Duration wait = std::clamp(absl::Microseconds(file.batch_timeout_micros().value()),
                                         absl::ZeroDuration(), kMaxBatchWait);

  draft.every_job.SetToml(
      "max_batch_size",
      absl::StrCat(has_smaller_steps ? limited(file.max_execution_batch_size().value()) : size));
  draft.every_job.SetText("batch_wait", absl::StrCat(absl::ToInt64Microseconds(wait), "us"));
  draft.every_job.SetToml("max_queued_requests", absl::StrCat(limited(size * batches)));
  if (file.has_num_batch_threads()) {
    draft.settings.SetToml("workers", absl::StrCat(std::clamp<int64_t>(
                                          file.num_batch_threads().value(), 1, kMaxWorkers)));
  }
  if (!file.allowed_batch_sizes().empty()) draft.ignored.emplace_back("allowed_batch_sizes");
  if (file.pad_variable_length_inputs()) draft.ignored.emplace_back("pad_variable_length_inputs");
  if (file.has_thread_pool_name()) draft.ignored.emplace_back("thread_pool_name");
  return absl::OkStatus();
}

absl::Status TranslateMonitoringFile(const std::string& path, ConfigDraft& draft) {
  tensorflow::serving::MonitoringConfig file;
  RETURN_IF_ERROR(ReadTextProto(path, file));
  if (!file.prometheus_config().enable()) return absl::OkStatus();
  const std::string& route = file.prometheus_config().path();
  draft.settings.SetText("http.serving_metrics_path",
                         route.empty() ? std::string(kServingMetricsPath) : route);
  return absl::OkStatus();
}

}  // namespace graphtap
