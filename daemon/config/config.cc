#include "daemon/config/config.h"

#include <unistd.h>

#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <climits>

#include "base/cores.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/config/memory_limit.h"
#include "daemon/config/network_config.h"
#include "graphtap/store/object_store.h"
#include "program/config_table.h"
#include "program/locations.h"
#include "store/settings.h"

namespace graphtap {
namespace {

constexpr size_t kMaxJobs = 1024;
constexpr uint64_t kMinSegmentBytes = kKiB;
constexpr uint64_t kMinBytesPerJob = 8 * kKiB;

absl::Status ReadRotation(ConfigTable table, WriterConfig& writer) {
  writer.max_segment_bytes = table.Bytes("max_bytes").value_or(writer.max_segment_bytes);
  if (writer.max_segment_bytes < kMinSegmentBytes) {
    table.Reject("max_bytes", "must be at least " + FormatBytes(kMinSegmentBytes));
  }
  writer.max_segment_age = table.PositiveDuration("max_age").value_or(writer.max_segment_age);
  return table.Finish();
}

absl::Status ReadRetention(ConfigTable table, size_t jobs, RetentionConfig& retention) {
  retention.archive_after = table.Duration("archive_after");
  retention.max_age = table.Duration("max_age");
  if (retention.max_age == absl::ZeroDuration())
    table.Reject("max_age", "must be more than zero; leave it out to keep everything");
  retention.payload_max_age = table.PositiveDuration("payload_max_age");
  retention.max_bytes = table.Bytes("max_bytes");
  if (retention.max_bytes && *retention.max_bytes < jobs * kMinBytesPerJob) {
    table.Reject("max_bytes", "must be at least " + FormatBytes(kMinBytesPerJob) + " for each job");
  }
  retention.min_free_bytes = table.Bytes("min_free_bytes");
  retention.archive_when_full = table.Bool("archive_when_full").value_or(false);
  if (retention.archive_when_full && !retention.max_bytes && !retention.min_free_bytes)
    table.Reject("archive_when_full", "needs max_bytes or min_free_bytes, to say when that is");
  return table.Finish();
}

absl::Status ReadUpload(ConfigTable table, Config& config) {
  table.Require("url");
  const std::string url = table.String("url").value_or("");
  if (const absl::Status status = ObjectName::Parse(url).status(); !status.ok())
    table.Reject("url", status.message());
  std::array<char, HOST_NAME_MAX + 1> own_name{};
  gethostname(own_name.data(), HOST_NAME_MAX);
  const std::string host = table.String("host").value_or(own_name.data());
  if (host.empty() || host[0] == '.' || absl::StrContains(host, '/') ||
      EscapeControls(host) != host)
    table.Reject("host", R"(names a directory, so it can have no "/" or leading ".")");
  UploadConfig& upload = config.upload.emplace(UploadConfig{JoinPath(url, host)});
  upload.every = table.PositiveDuration("every").value_or(upload.every);
  return table.Finish();
}

void ReadSupervision(ConfigTable& table, Config& config) {
  config.workers = static_cast<int>(
      table.Count("workers", kMaxWorkers).value_or(std::min<int64_t>(CountCores(), kMaxWorkers)));
  config.shutdown_timeout = table.Duration("shutdown_timeout").value_or(config.shutdown_timeout);
  if (config.shutdown_timeout > absl::Hours(24))
    table.Reject("shutdown_timeout", "must be at most 24h");
  config.stuck_after = table.PositiveDuration("stuck_after").value_or(config.stuck_after);
  config.reload_every = table.PositiveDuration("reload_every");
  if (const auto choice = table.Choice("on_load_error", {"exit", "retry"}))
    config.retries_loads = *choice == 1;
}

absl::StatusOr<Config> ReadConfig(ConfigTable table, const std::string& path) {
  Config config;
  const std::string state_directory = ReadStateDirectory(table);
  config.logdir = table.Resolve(table.String("logdir").value_or(""));
  if (IsStoreUrl(table.String("logdir").value_or("")))
    table.Reject("logdir", "must be a local directory; [upload] copies that to a store");
  config.state_stem = StateStem(state_directory, path);
  const std::optional<std::string> socket = table.String("admin_socket");
  config.admin_socket = socket ? table.Resolve(*socket) : AdminSocketPath(config.state_stem);
  WriterConfig& writer = config.writer;
  if (const auto level = table.Choice("durability", {"buffered", "written", "synced"})) {
    writer.durability = static_cast<Durability>(*level);
  }
  writer.write_timeout = table.Duration("write_timeout").value_or(writer.write_timeout);
  writer.max_prints_per_second = table.Count("max_prints_per_second").value_or(0);
  SessionOptions session{.writable_directories = table.Strings("writable_directories")};
  for (std::string& directory : *session.writable_directories) directory = table.Resolve(directory);
  session.max_step_bytes = FitToMemoryLimit(session.max_step_bytes, /*divisor=*/2);
  ReadListening(table, config);
  ReadSupervision(table, config);

  const ConfigTable rotation = table.Table("rotation");
  const ConfigTable retention = table.Table("retention");
  const ConfigTable http = table.Table("http");
  const ConfigTable grpc = table.Table("grpc");
  const ConfigTable tls = table.Table("tls");
  const ConfigTable dashboard = table.Table("dashboard");
  const ConfigTable upload = table.Table("upload");
  std::vector<ConfigTable> jobs = table.Tables("job");
  if (jobs.empty() && !config.listen && !config.grpc.listen && !grpc.Has("socket"))
    table.Reject("job", "there must be at least one [[job]]");
  if (jobs.size() > kMaxJobs)
    table.Reject("job", absl::StrCat("there can be at most ", kMaxJobs, " jobs"));
  RETURN_IF_ERROR(table.Finish());
  RETURN_IF_ERROR(ReadRotation(rotation, writer));
  RETURN_IF_ERROR(ReadRetention(retention, jobs.size(), config.retention));
  RETURN_IF_ERROR(ReadHttp(http, config));
  RETURN_IF_ERROR(ReadGrpc(grpc, config));
  if (table.Has("tls")) RETURN_IF_ERROR(ReadTls(tls, config.tls));
  RETURN_IF_ERROR(ReadDashboard(dashboard, config));
  if (table.Has("upload")) RETURN_IF_ERROR(ReadUpload(upload, config));
  std::set<std::string> names;
  for (ConfigTable& entry : jobs) {
    ASSIGN_OR_RETURN(JobConfig job, ReadJob(entry, session, state_directory));
    if (!names.insert(job.name).second)
      entry.Reject("name", "another job is called '" + job.name + "'");
    RETURN_IF_ERROR(entry.status());
    job.model.payload_rules.expire = config.retention.payload_max_age.has_value();
    config.jobs.push_back(std::make_shared<JobConfig>(std::move(job)));
  }
  return config;
}

}  // namespace

WriterOptions WriterConfig::ToOptions() const {
  return {.durability = durability,
          .max_segment_bytes = max_segment_bytes,
          .max_segment_age = max_segment_age,
          .write_timeout = write_timeout,
          .max_prints_per_second = max_prints_per_second};
}

RetentionOptions RetentionConfig::ToOptions() const {
  return {.archive_after = archive_after,
          .max_age = max_age,
          .max_bytes = max_bytes,
          .min_free_bytes = min_free_bytes,
          .archive_when_full = archive_when_full,
          .payload_max_age = payload_max_age};
}

absl::StatusOr<Config> LoadConfig(const std::string& path) {
  ASSIGN_OR_RETURN(ConfigTable table, ConfigTable::Load(path));
  return ReadConfig(std::move(table), path);
}

absl::StatusOr<Config> ParseConfig(const std::string& text) {
  ASSIGN_OR_RETURN(ConfigTable table, ConfigTable::Parse(text, ""));
  return ReadConfig(std::move(table), "");
}

}  // namespace graphtap
