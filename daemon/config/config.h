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

// The fields of WriterOptions that a config sets.
struct WriterConfig {
  bool operator==(const WriterConfig&) const = default;
  WriterOptions ToOptions() const;

  Durability durability = WriterOptions().durability;
  uint64_t max_segment_bytes = WriterOptions().max_segment_bytes;
  absl::Duration max_segment_age = WriterOptions().max_segment_age;
  absl::Duration write_timeout = WriterOptions().write_timeout;
  uint64_t max_prints_per_second = 0;
};

// The fields of RetentionOptions that a config sets.
struct RetentionConfig {
  bool operator==(const RetentionConfig&) const = default;
  RetentionOptions ToOptions() const;

  std::optional<absl::Duration> archive_after;
  std::optional<absl::Duration> max_age;
  std::optional<uint64_t> max_bytes;
  std::optional<uint64_t> min_free_bytes;
  bool archive_when_full = false;
};

struct DashboardConfig {
  bool operator==(const DashboardConfig&) const = default;

  bool is_enabled = true;
  std::string token;
  size_t max_metric_scalars = kDefaultMaxMetricScalars;
};

struct UploadConfig {
  bool operator==(const UploadConfig&) const = default;

  std::string destination;  // This ends with the host's name.
  absl::Duration every = absl::Seconds(5);
};

// docs/config.md describes each key. Relative paths have been resolved.
struct Config {
  // A reload relies on this to notice a change to any field; see reloading.h.
  bool operator==(const Config&) const = default;

  std::string logdir;
  std::string state_stem;  // See StateStem().
  std::string admin_socket;
  WriterConfig writer;
  RetentionConfig retention;
  std::optional<UploadConfig> upload;

  std::optional<ListenAddress> listen;
  HttpLimits http;
  AccessRules access;
  bool is_open_to_all = false;  // auth = "none"
  DashboardConfig dashboard;

  int workers = 1;
  absl::Duration shutdown_timeout = absl::Seconds(30);
  absl::Duration stuck_after = absl::Minutes(15);
  std::optional<bool> retries_loads;  // By default, a daemon retries if it listens.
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

// Fails if other machines could reach `address` without a token, unless the config lets them all
// in.
absl::Status CheckExposure(const Config& config, const ListenAddress& address);

}  // namespace graphtap
