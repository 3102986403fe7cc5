#include "daemon/config/config.h"

#include <unistd.h>

#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <climits>

#include "base/cgroup.h"
#include "base/cores.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/store/object_store.h"
#include "program/config_table.h"
#include "program/locations.h"
#include "store/settings.h"

namespace graphtap {
namespace {

constexpr size_t kMaxJobs = 1024;
constexpr uint64_t kMinSegmentBytes = kKiB;
constexpr uint64_t kMinBytesPerJob = 8 * kKiB;
constexpr int64_t kMaxWorkers = 256;
constexpr int64_t kMaxConnections = 65536;

// Lowers a default to a share of a container's memory. Past that memory the kernel kills the
// daemon, while past a limit of our own only one request or step fails.
uint64_t FitToMemoryLimit(uint64_t bytes, uint64_t divisor) {
  return std::min(bytes, OwnCgroupLimits().memory_bytes.value_or(UINT64_MAX) / divisor);
}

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

absl::Status ReadHttp(ConfigTable table, Config& config) {
  HttpLimits& limits = config.http;
  limits.max_body_bytes = table.Bytes("max_body_bytes").value_or(limits.max_body_bytes);
  if (limits.max_body_bytes > kGiB) table.Reject("max_body_bytes", "must be at most 1 GiB");
  const uint64_t default_buffer =
      std::max(FitToMemoryLimit(limits.max_buffered_bytes, /*divisor=*/4), limits.max_body_bytes);
  limits.max_buffered_bytes = table.Bytes("max_buffered_bytes").value_or(default_buffer);
  if (limits.max_buffered_bytes < limits.max_body_bytes)
    table.Reject("max_buffered_bytes", "must be at least max_body_bytes");
  limits.max_connections =
      table.Count("max_connections", kMaxConnections).value_or(limits.max_connections);
  limits.client_timeout = table.PositiveDuration("client_timeout").value_or(limits.client_timeout);
  limits.idle_timeout = table.PositiveDuration("idle_timeout").value_or(limits.idle_timeout);
  config.access.hosts = table.Strings("allowed_hosts");
  config.access.origins = table.Strings("allowed_origins");
  return table.Finish();
}

std::optional<std::string> FindSystemdCredential(absl::string_view name) {
  const char* const directory = std::getenv("CREDENTIALS_DIRECTORY");
  if (directory == nullptr) return std::nullopt;
  std::string path = JoinPath(directory, name);
  if (absl::IsNotFound(LocalFileSystem().Stat(path).status())) return std::nullopt;
  return path;
}

void ReadListening(ConfigTable& table, Config& config) {
  const std::optional<size_t> auth = table.Choice("auth", {"token", "none"});
  config.is_open_to_all = auth == 1;
  std::optional<std::string> path = table.String("token_file");
  if (path && config.is_open_to_all) table.Reject("token_file", R"(cannot go with auth = "none")");
  path = path ? table.Resolve(*path) : FindSystemdCredential("graphtap.token");
  if (path && !config.is_open_to_all) {
    const absl::StatusOr<std::string> token = ReadToken(*path);
    if (!token.ok()) table.Reject("token_file", token.status().message());
    config.access.token = token.value_or("");
  } else if (auth == 0) {
    table.Reject("auth", "needs a token_file, or the systemd credential graphtap.token");
  }
  if (const std::optional<std::string> text = table.String("listen")) {
    const absl::StatusOr<ListenAddress> address = ParseListenAddress(*text);
    const absl::Status status = address.ok() ? CheckExposure(config, *address) : address.status();
    if (!status.ok()) return table.Reject("listen", status.message());
    config.listen = *address;
  }
}

absl::Status ReadDashboard(ConfigTable table, Config& config) {
  DashboardConfig& dashboard = config.dashboard;
  dashboard.is_enabled = table.Bool("enabled").value_or(true);
  dashboard.max_metric_scalars =
      table.Count("max_metric_scalars", 100'000).value_or(dashboard.max_metric_scalars);
  std::optional<std::string> path = table.String("token_file");
  path = path ? table.Resolve(*path) : FindSystemdCredential("graphtap.dashboard-token");
  if (path) {
    const absl::StatusOr<std::string> token = ReadToken(*path);
    if (!token.ok()) table.Reject("token_file", token.status().message());
    dashboard.token = token.value_or("");
    if (dashboard.token == config.access.token)
      table.Reject("token_file",
                   "must not hold the models' token, or any caller could read the records");
  }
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
  const ConfigTable dashboard = table.Table("dashboard");
  const ConfigTable upload = table.Table("upload");
  std::vector<ConfigTable> jobs = table.Tables("job");
  if (jobs.empty() && !config.listen) table.Reject("job", "there must be at least one [[job]]");
  if (jobs.size() > kMaxJobs)
    table.Reject("job", absl::StrCat("there can be at most ", kMaxJobs, " jobs"));
  RETURN_IF_ERROR(table.Finish());
  RETURN_IF_ERROR(ReadRotation(rotation, writer));
  RETURN_IF_ERROR(ReadRetention(retention, jobs.size(), config.retention));
  RETURN_IF_ERROR(ReadHttp(http, config));
  RETURN_IF_ERROR(ReadDashboard(dashboard, config));
  if (table.Has("upload")) RETURN_IF_ERROR(ReadUpload(upload, config));
  std::set<std::string> names;
  for (ConfigTable& entry : jobs) {
    ASSIGN_OR_RETURN(JobConfig job, ReadJob(entry, session, state_directory));
    if (!names.insert(job.name).second)
      entry.Reject("name", "another job is called '" + job.name + "'");
    RETURN_IF_ERROR(entry.status());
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
          .archive_when_full = archive_when_full};
}

absl::StatusOr<Config> LoadConfig(const std::string& path) {
  ASSIGN_OR_RETURN(ConfigTable table, ConfigTable::Load(path));
  return ReadConfig(std::move(table), path);
}

absl::StatusOr<Config> MakeConfig(const ServeFlags& flags) {
  std::string text;
  const auto add = [&](absl::string_view key, const std::string& value) {
    if (!value.empty()) absl::StrAppend(&text, key, " = ", ConfigTable::Quote(value), "\n");
  };
  add("logdir", flags.logdir);
  add("listen", flags.listen);
  add("token_file", flags.token_file);
  add("auth", flags.auth);
  add("dashboard.token_file", flags.dashboard_token_file);
  for (const auto& [key, value] : flags.retention) add("retention." + key, value);
  if (flags.archive_when_full) text += "retention.archive_when_full = true\n";
  for (const auto& [name, path] : flags.models) {
    text += "[[job]]\nserve = true\n";
    add("name", name);
    add("model", path);
    add("record_requests", flags.record_requests);
  }
  ASSIGN_OR_RETURN(ConfigTable table, ConfigTable::Parse(text, ""));
  return ReadConfig(std::move(table), "");
}

absl::Status CheckExposure(const Config& config, const ListenAddress& address) {
  if (address.is_loopback || config.is_open_to_all || !config.access.token.empty())
    return absl::OkStatus();
  return InvalidArgument("other machines can reach ", address.text,
                         ", so it needs a token_file (--token-file, or the secret graphtap.token), "
                         R"(or auth = "none" (--auth none) to let them all in)");
}

}  // namespace graphtap
