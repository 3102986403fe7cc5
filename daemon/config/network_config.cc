#include "daemon/config/network_config.h"

#include <absl/strings/match.h>
#include <re2/re2.h>

#include "daemon/config/memory_limit.h"
#include "daemon/config/text_proto.h"
#include "program/config_table.h"
#include "tensorflow_serving.pb.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxConnections = 65536;

std::optional<std::string> FindSystemdCredential(absl::string_view name) {
  const char* const directory = std::getenv("CREDENTIALS_DIRECTORY");
  if (directory == nullptr) return std::nullopt;
  std::string path = JoinPath(directory, name);
  if (absl::IsNotFound(LocalFileSystem().Stat(path).status())) return std::nullopt;
  return path;
}

std::optional<ListenAddress> ReadAddress(ConfigTable& table, absl::string_view key,
                                         const Config& config) {
  const std::optional<std::string> text = table.String(key);
  if (!text) return std::nullopt;
  const absl::StatusOr<ListenAddress> address = ParseListenAddress(*text);
  const absl::Status status = address.ok() ? CheckExposure(config, *address) : address.status();
  if (status.ok()) return *address;
  table.Reject(key, status.message());
  return std::nullopt;
}

// Reads the file of TensorFlow Serving's --ssl_config_file.
absl::StatusOr<TlsSettings> ReadSslConfig(const std::string& path) {
  tensorflow::serving::SSLConfig file;
  const absl::Status status = ReadTextProto(path, file);
  if (!status.ok()) {
    // The parser's own words may quote the key.
    std::string message(status.message());
    RE2::Replace(&message, R"((?s)(line \d+, column \d+): .*)", R"(\1: this is not an SSLConfig)");
    return absl::Status(status.code(), message);
  }
  TlsSettings settings{{path + ": server_cert", file.server_cert()},
                       {path + ": server_key", file.server_key()}};
  if (file.client_verify()) settings.client_ca = {path + ": custom_ca", file.custom_ca()};
  return settings;
}

}  // namespace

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
  config.serving_metrics_path = table.String("serving_metrics_path").value_or("");
  if (table.Has("serving_metrics_path") && !absl::StartsWith(config.serving_metrics_path, "/"))
    table.Reject("serving_metrics_path", R"(must start with "/")");
  config.access.hosts = table.Strings("allowed_hosts");
  config.access.origins = table.Strings("allowed_origins");
  return table.Finish();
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
  config.listen = ReadAddress(table, "listen", config);
  config.grpc.listen = ReadAddress(table, "grpc_listen", config);
}

absl::Status ReadGrpc(ConfigTable table, Config& config) {
  GrpcConfig& grpc = config.grpc;
  if (const std::optional<std::string> path = table.String("socket"))
    grpc.socket = table.Resolve(*path);
  grpc.sends_tensor_content = table.Bool("tensor_content").value_or(false);
  grpc.channel_arguments = table.StringMap("channel_arguments");
  return table.Finish();
}

absl::Status ReadTls(ConfigTable table, TlsConfig& tls) {
  tls.covers_http = table.Bool("http").value_or(true);
  tls.covers_grpc = table.Bool("grpc").value_or(true);
  const auto read_path = [&](absl::string_view key) {
    const std::optional<std::string> path = table.String(key);
    return path ? table.Resolve(*path) : "";
  };
  const std::string certificate = read_path("certificate_file");
  const std::string key = read_path("key_file");
  const std::string client_ca = read_path("client_ca_file");
  const std::string ssl_config = read_path("ssl_config_file");
  if (ssl_config.empty()) {
    table.Require("certificate_file");
    table.Require("key_file");
  } else if (!(certificate + key + client_ca).empty()) {
    table.Reject("ssl_config_file", "holds the certificate and the key, so no other file may");
  }
  RETURN_IF_ERROR(table.Finish());
  const std::string where = table.Where() + ": tls";
  ASSIGN_OR_RETURN(TlsSettings settings,
                   Within(where, ssl_config.empty() ? TlsSettings::Read(certificate, key, client_ca)
                                                    : ReadSslConfig(ssl_config)));
  ASSIGN_OR_RETURN(tls.context, Within(where, TlsContext::Create(std::move(settings))));
  return absl::OkStatus();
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

absl::Status CheckExposure(const Config& config, const ListenAddress& address) {
  if (address.is_loopback || config.is_open_to_all || !config.access.token.empty())
    return absl::OkStatus();
  return InvalidArgument("other machines can reach ", address.text,
                         ", so it needs a token_file (--token-file, or the secret graphtap.token), "
                         R"(or auth = "none" (--auth none) to let them all in)");
}

}  // namespace graphtap
