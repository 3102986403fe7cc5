#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "graphtap/base/file_system.h"
#include "graphtap/reader/log_reader.h"
#include "http/access.h"
#include "http/server.h"

namespace graphtap {
namespace proto {
class DaemonStatus;
}

inline constexpr size_t kDefaultMaxMetricScalars = 1000;

struct DashboardOptions {
  std::string path;
  size_t max_metric_scalars = kDefaultMaxMetricScalars;

  // Fills in the daemon's status, and is called on the event loop. Only a daemon sets this. Its
  // jobs then come first: the log is not read until somebody asks, and then at a low priority.
  std::function<void(proto::DaemonStatus&)> describe_daemon;

  FileSystem* files = &LocalFileSystem();  // Must outlive the dashboard.
  bool use_inotify = true;                 // Turn it off if `path` is not local.
  SummaryPlaces summaries;

  // The dashboard sets this flag, if there is one, before it waits for its threads to end. A slow
  // file system can then give up the reads that they are waiting for.
  std::atomic<bool>* cancel_reads = nullptr;
};

// The page, the JSON API and /metrics of one log. The calls are for the event loop's thread, which
// never waits for the log.
class Dashboard {
 public:
  explicit Dashboard(DashboardOptions options);
  ~Dashboard();

  static bool HasRoute(absl::string_view path);

  // Does the work of HttpHandler::CheckHead(). Without a token, only loopback is let in.
  static std::optional<HttpReply> CheckHead(const AccessRules& access, const HttpRequest& head,
                                            bool came_over_loopback, std::string& headers);

  // Answers a request that has passed CheckHead(). Unless that asked for a token, the records are
  // shown only to a user who could read their files.
  void Handle(const AccessRules& access, const HttpRequest& request,
              const std::shared_ptr<Responder>& responder);

  // Ends every event stream. Call it when the rules of access change: a client that they still let
  // in connects again.
  void EndStreams() { ++access_changes_; }

 private:
  class Backend;

  const DashboardOptions options_;
  std::atomic<uint64_t> access_changes_ = 0;
  std::unique_ptr<Backend> backend_;
};

}  // namespace graphtap
