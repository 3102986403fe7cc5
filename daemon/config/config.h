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

inline constexpr int64_t kMaxWorkers = 256;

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
  std::optional<absl::Duration> payload_max_age;
};

struct DashboardConfig {
  bool operator==(const DashboardConfig&) const = default;

  bool is_enabled = true;
  std::string token;
  size_t max_metric_scalars = kDefaultMaxMetricScalars;
};

struct GrpcConfig {
  bool operator==(const GrpcConfig&) const = default;
  bool listens() const { return listen || !socket.empty(); }

  std::optional<ListenAddress> listen;
  std::string socket;
  bool sends_tensor_content = false;
  std::vector<std::pair<std::string, std::string>> channel_arguments;
};

struct TlsConfig {
  bool operator==(const TlsConfig&) const = default;

  std::shared_ptr<const TlsContext> context;  // Null unless one of the two is set.
  bool covers_http = false;
  bool covers_grpc = false;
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
  GrpcConfig grpc;
  TlsConfig tls;
  HttpLimits http;
  std::string serving_metrics_path;
  AccessRules access;
  bool is_open_to_all = false;  // auth = "none"
  DashboardConfig dashboard;

  int workers = 1;
  absl::Duration shutdown_timeout = absl::Seconds(30);
  absl::Duration stuck_after = absl::Minutes(15);
  std::optional<absl::Duration> reload_every;
  std::optional<bool> retries_loads;  // By default, a daemon retries if it listens.
  std::vector<std::shared_ptr<const JobConfig>> jobs;
};

// An error names the file, the line and the key.
absl::StatusOr<Config> LoadConfig(const std::string& path);

// Reads the TOML that was made from flags.
absl::StatusOr<Config> ParseConfig(const std::string& text);

// Fails if other machines could reach `address` without a token, unless the config lets them all
// in.
absl::Status CheckExposure(const Config& config, const ListenAddress& address);

}  // namespace graphtap
