#include "dashboard/dashboard.h"

#include <absl/strings/match.h>

#include "base/shortage.h"
#include "base/status.h"
#include "dashboard/api.h"
#include "dashboard/assets.h"
#include "dashboard/chart_api.h"
#include "dashboard/drift_watch.h"
#include "dashboard/event_streams.h"
#include "dashboard/metrics.h"
#include "dashboard/query_pool.h"
#include "dashboard/read_rights.h"
#include "graphtap/proto/admin.pb.h"
#include "http/byte_range.h"

namespace graphtap {
namespace {

// This is more than a browser's six connections, so that one user's searches hold up no scrape.
constexpr size_t kQueryThreads = 8;
constexpr size_t kMaxWaitingQueries = 64;

// For this long after the log is opened, a query waits until all of it has been read.
constexpr absl::Duration kMaxWaitForLoad = absl::Seconds(2);

// With these, recorded text could run no script and fetch nothing even if it were taken for markup.
constexpr absl::string_view kPageHeaders =
    "Content-Security-Policy: default-src 'self'; object-src 'none'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'\r\n"
    "Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\n";

bool IsMetrics(absl::string_view path) { return path == "/metrics" || path == kServingMetricsPath; }

struct Query {
  std::string target;
  std::string last_event_id;
  std::string header_lines;
  std::shared_ptr<Responder> responder;
  std::shared_ptr<proto::DaemonStatus> daemon;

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

// The part of the dashboard that takes threads and memory. A daemon makes it on the first request.
class Dashboard::Backend {
 public:
  Backend(const DashboardOptions& options, const std::atomic<uint64_t>* access_changes)
      : max_metric_scalars_(options.max_metric_scalars),
        access_changes_(*access_changes),
        log_({.path = options.path,
              .files = options.files,
              .use_inotify = options.use_inotify,
              .has_low_priority = options.describe_daemon != nullptr,
              .summaries = options.summaries}) {}

  // Responds to the query later, unless it returns an error.
  absl::Status Submit(Query query) {
    return pool_.Submit([this, query = std::move(query)] {
      const absl::Status status = CatchShortage([&] { return Serve(query); });
      if (!status.ok()) query.responder->Respond(ErrorReply(status));
    });
  }

 private:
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
      std::string text = FormatMetrics(log_, query.daemon.get(), drift_.Latest().get(),
                                       may_read() ? max_metric_scalars_ : 0);
      if (path == kServingMetricsPath && query.daemon) text += FormatServingMetrics(*query.daemon);
      query.responder->Respond({200, std::move(text), kMetricsContentType});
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
    if (path == "/api/scalars.csv") return AnswerScalarsCsv(log_, parameters);
    if (path == "/api/traffic") return AnswerTraffic(log_, parameters);
    if (path == "/api/drift") return AnswerDrift(log_, parameters);
    if (path == "/api/media") {
      ASSIGN_OR_RETURN(HttpReply whole, AnswerMedia(log_, parameters));
      return KeepRequestedRange(std::move(whole), query.header_lines);
    }
    return absl::NotFoundError(
        "The API has status, runs, tags, series, scalars.csv, traffic, drift, events, samples, "
        "media and stream.");
  }

  const size_t max_metric_scalars_;
  const std::atomic<uint64_t>& access_changes_;
  const absl::Duration load_deadline_ = SystemClock().Elapsed() + kMaxWaitForLoad;
  LiveLog log_;
  ReadRights rights_{&log_};
  DriftWatch drift_{&log_};
  EventStreams streams_{&log_};
  QueryPool pool_{{kQueryThreads, kMaxWaitingQueries, log_.options().has_low_priority}};
};

Dashboard::Dashboard(DashboardOptions options) : options_(std::move(options)) {
  if (!options_.describe_daemon) backend_ = std::make_unique<Backend>(options_, &access_changes_);
}

Dashboard::~Dashboard() {
  if (options_.cancel_reads != nullptr) *options_.cancel_reads = true;
}

bool Dashboard::HasRoute(absl::string_view path) {
  return path == "/" || absl::StartsWith(path, "/static/") || absl::StartsWith(path, "/api/") ||
         IsMetrics(path);
}

std::optional<HttpReply> Dashboard::CheckHead(const AccessRules& access, const HttpRequest& head,
                                              bool came_over_loopback, std::string& headers) {
  if (access.token.empty() && !came_over_loopback)
    return ErrorReply(403, "Off loopback, the dashboard needs a token: set dashboard.token_file.");
  const absl::string_view path = PathOf(head.target);
  // A browser sends an Origin for the page's own modules, and behind a proxy that may be any. They
  // are the same for everyone, so no other site learns from them.
  HttpRequest checked = head;
  if (absl::StartsWith(path, "/static/")) checked.origin.clear();
  // To let every site call the models must not let every site read the records.
  AccessRules rules = access;
  std::erase(rules.origins, "*");
  if (std::optional<HttpReply> refusal =
          rules.Check(checked, came_over_loopback, headers, /*accepts_basic=*/true)) {
    if (path != "/" || refusal->status != 401) return refusal;
    // A browser shows this if the user cancels its prompt.
    HttpReply page = FindAsset("/static/login.html").value();
    page.status = 401;
    return page;
  }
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
              .header_lines = request.header_lines,
              .responder = responder,
              .has_token = !access.token.empty(),
              .user = access.token.empty() ? responder->FindLocalUser() : std::nullopt,
              .access_changes = access_changes_};
  if (const absl::string_view path = PathOf(request.target);
      options_.describe_daemon && (path == "/api/status" || IsMetrics(path))) {
    query.daemon = std::make_shared<proto::DaemonStatus>();
    options_.describe_daemon(*query.daemon);
  }
  const absl::Status status = CatchRefusedThread([&] {
    if (backend_ == nullptr) backend_ = std::make_unique<Backend>(options_, &access_changes_);
    return backend_->Submit(std::move(query));
  });
  if (!status.ok()) responder->Respond(ErrorReply(status));
}

}  // namespace graphtap
