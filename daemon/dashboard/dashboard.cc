#include "daemon/dashboard/dashboard.h"

#include <absl/strings/match.h>

#include "base/background_thread.h"
#include "base/status.h"
#include "daemon/dashboard/api.h"
#include "daemon/dashboard/assets.h"
#include "daemon/dashboard/event_streams.h"
#include "daemon/dashboard/metrics.h"
#include "graphtap/proto/admin.pb.h"
#include "graphtap/store/object_store.h"

namespace graphtap {
namespace {

// More than a browser's six connections, so that one user's searches hold up no scrape.
constexpr size_t kQueryThreads = 8;
constexpr size_t kMaxWaitingQueries = 64;

// A question that comes as the log is first read waits this long for a whole answer.
constexpr absl::Duration kLoadPatience = absl::Seconds(2);

// Were recorded text ever to be taken for markup, it could still run and fetch nothing.
constexpr absl::string_view kPageHeaders =
    "Content-Security-Policy: default-src 'self'; object-src 'none'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'\r\n"
    "Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\n";

// The second is where TensorFlow Serving has them.
bool IsMetrics(absl::string_view path) {
  return path == "/metrics" || path == "/monitoring/prometheus/metrics";
}

struct Query {
  std::string target;
  std::string last_event_id;
  std::shared_ptr<Responder> responder;
  std::unique_ptr<proto::DaemonStatus> daemon;
};

}  // namespace

class Dashboard::Workers {
 public:
  Workers(const DashboardOptions& options, double made_at)
      : max_metric_scalars_(options.max_metric_scalars),
        files_(MakeStoreFileSystem({absl::Seconds(2), &is_ending_})),
        log_({.path = options.path,
              .files = files_.get(),
              .use_inotify = !IsStoreUrl(options.path),
              .yields = options.describe_daemon != nullptr,
              .count_from = options.describe_daemon ? made_at : -HUGE_VAL}) {}

  ~Workers() { is_ending_ = true; }

  void Submit(Query query) {
    const std::lock_guard lock(mutex_);
    if (waiting_.size() >= kMaxWaitingQueries)
      return query.responder->Respond(
          ErrorReply(429, "The dashboard has too many queries waiting."));
    waiting_.push_back(std::move(query));
    if (waiting_.size() > idle_threads_ && threads_.size() < kQueryThreads)
      threads_.emplace_back(std::bind_front(&Workers::Work, this));
    arrived_.notify_one();
  }

 private:
  void Work(const std::stop_token& stop) {
    if (log_.options().yields) GiveWayToOtherThreads();
    while (true) {
      std::unique_lock lock(mutex_);
      ++idle_threads_;
      arrived_.wait(lock, stop, [&] { return !waiting_.empty(); });
      --idle_threads_;
      if (is_ending_) return;
      const Query query = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();

      Parameters parameters(query.target);
      if (PathOf(query.target) != "/api/stream") {
        absl::StatusOr<HttpReply> reply = Answer(query, parameters);
        query.responder->Respond(reply.ok() ? *std::move(reply) : ErrorReply(reply.status()));
      } else if (const absl::Status status =
                     streams_.Open(parameters, query.last_event_id, query.responder);
                 !status.ok()) {
        query.responder->Respond(ErrorReply(status));
      }
    }
  }

  absl::StatusOr<HttpReply> Answer(const Query& query, Parameters& parameters) {
    const absl::string_view path = PathOf(query.target);
    if (path == "/api/status") {
      RETURN_IF_ERROR(parameters.Finish());
      return AnswerStatus(log_, query.daemon.get());
    }
    log_.AwaitLoaded(load_deadline_ - SystemClock().Elapsed());
    if (path == "/api/runs") return AnswerRuns(log_, parameters);
    if (path == "/api/tags") return AnswerTags(log_, parameters);
    if (path == "/api/series") return AnswerSeries(log_, parameters);
    if (path == "/api/events") return AnswerEvents(log_, parameters);
    if (path == "/api/samples") return AnswerSamples(log_, parameters);
    if (path == "/api/media") return AnswerMedia(log_, parameters);
    if (IsMetrics(path)) {
      return HttpReply{200, FormatMetrics(log_, query.daemon.get(), max_metric_scalars_),
                       "text/plain; version=0.0.4; charset=utf-8"};
    }
    return absl::NotFoundError(
        "The API has status, runs, tags, series, events, samples, media and stream.");
  }

  const size_t max_metric_scalars_;
  const absl::Duration load_deadline_ = SystemClock().Elapsed() + kLoadPatience;
  std::atomic<bool> is_ending_ = false;
  const std::unique_ptr<FileSystem> files_;
  LiveLog log_;
  EventStreams streams_{&log_};

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Query> waiting_;
  size_t idle_threads_ = 0;
  std::vector<std::jthread> threads_;
};

Dashboard::Dashboard(DashboardOptions options)
    : options_(std::move(options)), made_at_(ToWallTime(SystemClock().Now())) {
  if (!options_.describe_daemon) workers_ = std::make_unique<Workers>(options_, made_at_);
}

Dashboard::~Dashboard() = default;

bool Dashboard::HasRoute(absl::string_view path) {
  return path == "/" || absl::StartsWith(path, "/static/") || absl::StartsWith(path, "/api/") ||
         IsMetrics(path);
}

std::optional<HttpReply> Dashboard::Screen(const AccessRules& access, const HttpRequest& head,
                                           bool came_over_loopback, std::string& headers) {
  if (access.token.empty() && !came_over_loopback)
    return ErrorReply(403, "Off loopback, the dashboard needs a token: set dashboard.token_file.");
  const absl::string_view path = PathOf(head.target);
  // A browser sends an Origin for the page's own modules, and behind a proxy that may be any. They
  // are the same for everyone, so no other site learns from them.
  HttpRequest judged = head;
  if (absl::StartsWith(path, "/static/")) judged.origin.clear();
  if (std::optional<HttpReply> refusal =
          access.Check(judged, came_over_loopback, headers, /*asks_browser=*/true))
    return refusal;
  absl::StrAppend(&headers, kPageHeaders);
  if (head.method != "GET" && (head.method != "HEAD" || path == "/api/stream")) {
    headers += "Allow: GET\r\n";
    return ErrorReply(405, "The dashboard only answers GET.");
  }
  if (absl::StartsWith(path, "/api/") || IsMetrics(path)) return std::nullopt;
  return FindAsset(path).value_or(ErrorReply(404, "There is no such file."));
}

void Dashboard::Handle(const HttpRequest& request, const std::shared_ptr<Responder>& responder) {
  if (workers_ == nullptr) workers_ = std::make_unique<Workers>(options_, made_at_);
  Query query{request.target, request.last_event_id, responder};
  if (const absl::string_view path = PathOf(request.target);
      options_.describe_daemon && (path == "/api/status" || IsMetrics(path))) {
    query.daemon = std::make_unique<proto::DaemonStatus>();
    options_.describe_daemon(*query.daemon);
  }
  workers_->Submit(std::move(query));
}

}  // namespace graphtap
