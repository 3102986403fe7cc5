#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/config/job_config.h"
#include "dashboard/dashboard.h"
#include "graphtap/writer/options.h"
#include "graphtap/writer/retention.h"
#include "http/access.h"
#include "http/listener.h"
#include "http/server.h"

namespace graphtap {

struct DashboardConfig {
  bool is_enabled = true;
  std::string token;
  size_t max_metric_scalars = kDefaultMaxMetricScalars;
};

struct UploadConfig {
  bool operator==(const UploadConfig&) const = default;

  std::string destination;  // With this host's name at its end.
  absl::Duration every = absl::Seconds(5);
};

// docs/config.md describes each key. Relative paths have been resolved.
struct Config {
  std::string logdir;
  std::string state_stem;  // See StateStem().
  std::string admin_socket;
  WriterOptions writer;
  RetentionOptions retention;
  std::optional<UploadConfig> upload;

  std::optional<ListenAddress> listen;
  HttpLimits http;
  AccessRules access;
  bool is_open_to_all = false;  // auth = "none"
  DashboardConfig dashboard;

  int workers = 1;
  absl::Duration shutdown_timeout = absl::Seconds(30);
  absl::Duration stuck_after = absl::Minutes(15);
  std::optional<bool> retries_loads;  // By default, if it listens.
  std::vector<std::shared_ptr<const JobConfig>> jobs;
};

// The flags that stand in for a config file.
struct ServeFlags {
  std::vector<std::pair<std::string, std::string>> models;  // Name and path.
  std::string logdir;
  std::string listen = "127.0.0.1:8501";
  std::string token_file;
  std::string auth;
  std::string dashboard_token_file;
  std::string record_requests;
  std::map<std::string, std::string> retention;  // By key.
  bool archive_when_full = false;
};

// An error names the file, the line and the key.
absl::StatusOr<Config> LoadConfig(const std::string& path);
absl::StatusOr<Config> MakeConfig(const ServeFlags& flags);

// An error unless callers who reach `address` would need a token, or the config lets them all in.
absl::Status CheckExposure(const Config& config, const ListenAddress& address);

// An error that names a setting which differs, and which only a restart can change.
absl::Status CheckReloadable(const Config& running, const Config& next);

}  // namespace graphtap
