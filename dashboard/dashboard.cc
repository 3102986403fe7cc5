#include "dashboard/dashboard.h"

#include <absl/strings/match.h>

#include "base/background_thread.h"
#include "base/shortage.h"
#include "base/status.h"
#include "dashboard/api.h"
#include "dashboard/assets.h"
#include "dashboard/event_streams.h"
#include "dashboard/metrics.h"
#include "dashboard/read_rights.h"
#include "graphtap/proto/admin.pb.h"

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

  // Who asks, and under which rules.
  bool has_token = false;
  std::optional<uid_t> user;
  uint64_t access_changes = 0;
};

absl::Status MayNotRead() {
  return absl::PermissionDeniedError(
      "Without a token, the dashboard is only for users of this machine who can read the record "
      "files. For anyone else, and behind a proxy, give it a token: dashboard.token_file, or "
      "--token-file for graphtap dashboard.");
}

}  // namespace

class Dashboard::Workers {
 public:
  Workers(const DashboardOptions& options, const std::atomic<uint64_t>* access_changes)
      : max_metric_scalars_(options.max_metric_scalars),
        access_changes_(*access_changes),
        log_({.path = options.path,
              .files = options.files,
              .use_inotify = options.use_inotify,
              .yields = options.describe_daemon != nullptr}) {}

  ~Workers() { is_ending_ = true; }

  absl::Status Submit(Query query) {
    const std::lock_guard lock(mutex_);
    if (waiting_.size() >= kMaxWaitingQueries)
      return absl::ResourceExhaustedError("The dashboard has too many queries waiting.");
    if (waiting_.size() >= idle_threads_ && threads_.size() < kQueryThreads) {
      std::jthread thread;
      absl::Status started = StartThread(thread, std::bind_front(&Workers::Work, this));
      if (started.ok()) threads_.push_back(std::move(thread));
      if (threads_.empty()) return started;
    }
    waiting_.push_back(std::move(query));
    arrived_.notify_one();
    return absl::OkStatus();
  }

 private:
  void Work(const std::stop_token& stop) {
    if (log_.options().yields) LowerThisThreadsPriority();
    while (true) {
      std::unique_lock lock(mutex_);
      ++idle_threads_;
      arrived_.wait(lock, stop, [&] { return !waiting_.empty(); });
      --idle_threads_;
      if (is_ending_) return;
      const Query query = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      if (const absl::Status status = CatchShortage([&] { return Serve(query); }); !status.ok())
        query.responder->Respond(ErrorReply(status));
    }
  }

  bool MayRead(bool has_token, std::optional<uid_t> user) {
    return has_token || (user && rights_.Allow(*user));
  }

  // Responds, unless it returns an error.
  absl::Status Serve(const Query& query) {
    const absl::string_view path = PathOf(query.target);
    Parameters parameters(query.target);
    const auto may_read = [this, has_token = query.has_token, user = query.user] {
      return MayRead(has_token, user);
    };
    if (IsMetrics(path)) {
      // Counts are for any local scraper. A scalar's tag and value are part of a record.
      log_.AwaitLoaded(load_deadline_ - SystemClock().Elapsed());
      query.responder->Respond(
          {200, FormatMetrics(log_, query.daemon.get(), may_read() ? max_metric_scalars_ : 0),
           "text/plain; version=0.0.4; charset=utf-8"});
      return absl::OkStatus();
    }
    if (!may_read()) return MayNotRead();
    if (path == "/api/stream") {
      return streams_.Open(parameters, query.last_event_id, query.responder,
                           [this, may_read, changes = query.access_changes] {
                             return access_changes_ == changes && may_read();
                           });
    }
    ASSIGN_OR_RETURN(HttpReply reply, Answer(query, parameters));
    if (!may_read()) return MayNotRead();  // The answer may come from a file that is new.
    query.responder->Respond(std::move(reply));
    return absl::OkStatus();
  }

  absl::StatusOr<HttpReply> Answer(const Query& query, Parameters& parameters) {
    const absl::string_view path = PathOf(query.target);
    if (path == "/") return FindAsset(path).value();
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
    return absl::NotFoundError(
        "The API has status, runs, tags, series, events, samples, media and stream.");
  }

  const size_t max_metric_scalars_;
  const std::atomic<uint64_t>& access_changes_;
  const absl::Duration load_deadline_ = SystemClock().Elapsed() + kLoadPatience;
  std::atomic<bool> is_ending_ = false;
  LiveLog log_;
  ReadRights rights_{&log_};
  EventStreams streams_{&log_};

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Query> waiting_;
  size_t idle_threads_ = 0;
  std::vector<std::jthread> threads_;
};

Dashboard::Dashboard(DashboardOptions options) : options_(std::move(options)) {
  if (!options_.describe_daemon) workers_ = std::make_unique<Workers>(options_, &access_changes_);
}

Dashboard::~Dashboard() {
  if (options_.cancel_reads != nullptr) *options_.cancel_reads = true;
}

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
          access.Check(judged, came_over_loopback, headers, /*accepts_basic=*/true))
    return refusal;
  absl::StrAppend(&headers, kPageHeaders);
  if (head.method != "GET" && (head.method != "HEAD" || path == "/api/stream")) {
    headers += "Allow: GET\r\n";
    return ErrorReply(405, "The dashboard only answers GET.");
  }
  if (path == "/" || absl::StartsWith(path, "/api/") || IsMetrics(path)) return std::nullopt;
  return FindAsset(path).value_or(ErrorReply(404, "There is no such file."));
}

void Dashboard::Handle(const AccessRules& access, const HttpRequest& request,
                       const std::shared_ptr<Responder>& responder) {
  Query query{.target = request.target,
              .last_event_id = request.last_event_id,
              .responder = responder,
              .has_token = !access.token.empty(),
              .user = access.token.empty() ? responder->FindLocalUser() : std::nullopt,
              .access_changes = access_changes_};
  if (const absl::string_view path = PathOf(request.target);
      options_.describe_daemon && (path == "/api/status" || IsMetrics(path))) {
    query.daemon = std::make_unique<proto::DaemonStatus>();
    options_.describe_daemon(*query.daemon);
  }
  const absl::Status status = CatchRefusedThread([&] {
    if (workers_ == nullptr) workers_ = std::make_unique<Workers>(options_, &access_changes_);
    return workers_->Submit(std::move(query));
  });
  if (!status.ok()) responder->Respond(ErrorReply(status));
}

}  // namespace graphtap
