#include "daemon/daemon.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <iostream>

#include <absl/strings/str_join.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

#include "base/cores.h"
#include "base/shortage.h"
#include "base/status.h"
#include "daemon/jobs/supervisor.h"
#include "daemon/protocols/routes.h"
#include "daemon/system/admin_server.h"
#include "daemon/system/admin_socket_file.h"
#include "daemon/system/frugal_files.h"
#include "daemon/system/log.h"
#include "daemon/system/systemd.h"
#include "runtime/device/health.h"

namespace graphtap {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using proto::AdminRequest;

constexpr absl::Duration kTick = absl::Seconds(1);

// Past shutdown_timeout: for cancelled requests to be answered, and then for the runs to close.
constexpr absl::Duration kTimeToAnswer = absl::Seconds(1);
constexpr absl::Duration kTimeToClose = absl::Seconds(10);

// Raises the limit on descriptors, and returns how many are left for connections.
size_t RoomForConnections(size_t jobs) {
  constexpr size_t kOtherDescriptors = 96;
  constexpr size_t kFewest = 16;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const size_t taken = jobs + MaxSegmentDescriptors() + kOtherDescriptors;
  return std::max<size_t>(limit.rlim_cur, taken + kFewest) - taken;
}

std::string Summarize(const proto::DaemonStatus& status) {
  std::map<std::string, int> counts;
  for (const proto::JobStatus& job : status.jobs()) ++counts[job.state()];
  const std::string jobs = absl::StrJoin(counts, ", ", [](std::string* out, const auto& count) {
    absl::StrAppend(out, count.second, " ", count.first);
  });
  return absl::StrCat(
      "Jobs: ", counts.empty() ? "none" : jobs, status.listen().empty() ? "" : "; listening on ",
      absl::StrJoin(status.listen(), ", "), status.trouble().empty() ? "" : "; ", status.trouble());
}

// The event loop has the sockets, signals and timers, and never waits. Whatever may, such as a
// load, goes to the control thread, one task at a time.
class Daemon {
 public:
  Daemon(const ConfigSource* source, Config config, std::vector<Descriptor> sockets,
         bool are_activated)
      : source_(*source),
        config_(std::move(config)),
        sockets_(std::move(sockets)),
        are_activated_(are_activated),
        supervisor_(config_, config_.retries_loads.value_or(!sockets_.empty()),
                    [this] { asio::post(loop_, [this] { CloseIfDone(); }); }),
        routes_(
            &supervisor_, config_, [this] { return !FindStuckWork().empty(); },
            [this](proto::DaemonStatus& status) { status = Describe(); }) {
    for (const Descriptor& socket : sockets_) addresses_.push_back(AddressOf(socket));
    const size_t room = RoomForConnections(config_.jobs.size());
    if (!sockets_.empty() && room < config_.http.max_connections) {
      Log(Severity::kWarning,
          absl::StrCat("the limit on open files leaves room for ", room, " connections"));
      config_.http.max_connections = room;
    }
  }

  absl::Status Run() {
    // systemd's socket holds its callers until there are models to answer them.
    if (!are_activated_) Serve();
    NotifySystemd("", "Loading models");
    AwaitSignal();
    Tick();
    Control(std::bind_front(&Daemon::Start, this), std::bind_front(&Daemon::OnStarted, this));
    loop_.run();
    control_.join();
    return status_;
  }

 private:
  using Done = std::function<void(const absl::Status&)>;

  // Runs `task` on the control thread, and then `done` on the loop.
  void Control(std::function<absl::Status()> task, Done done) {
    ++control_tasks_;
    if (control_tasks_ == 1) control_busy_since_ = SystemClock().Elapsed();
    asio::post(control_, [this, task = std::move(task), done = std::move(done)] {
      asio::post(loop_, [this, done, status = CatchRefusedThread(task)] {
        --control_tasks_;
        control_busy_since_ = SystemClock().Elapsed();
        done(status);
      });
    });
  }

  void Serve() {
    if (sockets_.empty()) return;
    http_.emplace(loop_, std::move(sockets_), config_.http, &routes_);
    for (const ListenAddress& address : addresses_)
      Log(Severity::kInfo, "listening on http://" + address.text);
  }

  void OnStarted(const absl::Status& status) {
    if (supervisor_.is_stopping()) return;
    if (!status.ok()) {
      status_ = status;
      return Stop();
    }
    is_ready_ = true;
    if (are_activated_) Serve();
    Log(Severity::kInfo, "ready");
    NotifySystemd("READY=1", Summarize(Describe()));
    CloseIfDone();
  }

  // These three are for the control thread.
  absl::Status Start() {
    RETURN_IF_ERROR(supervisor_.Start());
    absl::Status status = OpenAdminSocket();
    if (!absl::IsResourceExhausted(status)) return status;
    Log(Severity::kError, absl::StrCat(status.message(), "; will try again"));
    return absl::OkStatus();
  }

  absl::Status Poll() {
    // The disk was full, or somebody has deleted it.
    if (!admin_file_.IsInPlace() && OpenAdminSocket().ok())
      Log(Severity::kInfo, "made the admin socket " + config_.admin_socket);
    supervisor_.Poll();
    return absl::OkStatus();
  }

  absl::Status OpenAdminSocket() {
    ASSIGN_OR_RETURN(Descriptor socket, admin_file_.Listen());
    asio::post(loop_,
               [this, socket = std::move(socket)]() mutable { admin_.Serve(std::move(socket)); });
    return absl::OkStatus();
  }

  void Tick() {
    supervisor_.NoteAlive();
    if (is_ready_ && control_tasks_ == 0 && !supervisor_.is_stopping() &&
        SystemClock().Elapsed() >= next_poll_) {
      next_poll_ = SystemClock().Elapsed() + kTick / 2;
      Control(std::bind_front(&Daemon::Poll, this), [this](const absl::Status&) { CloseIfDone(); });
    }
    // Asking takes the jobs' locks, so a deadlock starves the watchdog too.
    const proto::DaemonStatus status = Describe();
    const std::string stuck = FindStuckWork();
    if (!stuck.empty() && !was_stuck_) Log(Severity::kError, "stuck: " + stuck);
    was_stuck_ = !stuck.empty();
    if (watchdog_ && stuck.empty()) NotifySystemd("WATCHDOG=1");
    if (const std::string summary = Summarize(status);
        is_ready_ && summary != std::exchange(summary_, summary))
      NotifySystemd("", summary);
    After(ticker_, std::min(kTick, watchdog_.value_or(absl::InfiniteDuration()) / 4),
          [this] { Tick(); });
  }

  static void After(asio::steady_timer& timer, absl::Duration delay, std::function<void()> action) {
    timer.expires_after(absl::ToChronoNanoseconds(delay));
    timer.async_wait([action = std::move(action)](const error_code& error) {
      if (!error) action();
    });
  }

  std::string FindStuckWork() const {
    std::string stuck = supervisor_.FindStuckWork();
    const bool is_control_stuck =
        is_ready_ && control_tasks_ > 0 &&
        SystemClock().Elapsed() - control_busy_since_ > config_.stuck_after;
    return stuck.empty() && is_control_stuck
               ? "a reload or a look for new versions has taken longer than stuck_after"
               : stuck;
  }

  proto::DaemonStatus Describe() const {
    proto::DaemonStatus status;
    status.set_pid(getpid());
    for (const ListenAddress& address : addresses_) status.add_listen(address.text);
    supervisor_.Describe(status);
    status.set_trouble(supervisor_.is_stopping() ? "it is stopping" : FindStuckWork());
    return status;
  }

  void OnAdmin(const AdminRequest& request, const AdminServer::Respond& respond) {
    proto::AdminReply reply;
    if (request.command() == AdminRequest::STATUS) {
      *reply.mutable_status() = Describe();
      return respond(absl::OkStatus(), reply);
    }
    if (supervisor_.is_stopping())
      return respond(absl::UnavailableError("the daemon is stopping"), {});
    const auto finish = [respond, name = request.job()](absl::string_view deed,
                                                        const absl::Status& status) {
      proto::AdminReply reply;
      reply.set_message(absl::StrCat("job ", name, ": ", deed));
      if (status.ok()) Log(Severity::kInfo, reply.message().substr(0, reply.message().find('\n')));
      respond(status, reply);
    };
    switch (request.command()) {
      case AdminRequest::RELOAD:
        return Reload(respond);
      case AdminRequest::RESTART:
        return Control([this, name = request.job()] { return supervisor_.Restart(name); },
                       std::bind_front(finish, "restarted"));
      case AdminRequest::TAP:
      case AdminRequest::UNTAP: {
        const auto deed = std::make_shared<std::string>();
        const auto change = [this, request, deed] {
          ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, supervisor_.Find(request.job()));
          ASSIGN_OR_RETURN(*deed, job->ChangeTaps(request));
          return absl::OkStatus();
        };
        return Control(change, [=](const absl::Status& status) { finish(*deed, status); });
      }
      case AdminRequest::PAUSE:
      case AdminRequest::RESUME: {
        const bool pauses = request.command() == AdminRequest::PAUSE;
        const absl::StatusOr<std::shared_ptr<Job>> job = supervisor_.Find(request.job());
        if (job.ok()) (*job)->SetPaused(pauses);
        return finish(pauses ? "paused" : "resumed", job.status());
      }
      default:
        respond(absl::UnimplementedError("the daemon is too old for that command"), {});
    }
  }

  void Reload(const AdminServer::Respond& respond) {
    const auto next = std::make_shared<Config>();
    const auto summary = std::make_shared<std::string>();
    const auto reload = [this, next, summary]() -> absl::Status {
      if (!supervisor_.has_started()) return absl::UnavailableError("the daemon did not start");
      ASSIGN_OR_RETURN(*next, source_());
      for (const ListenAddress& address : addresses_)
        RETURN_IF_ERROR(CheckExposure(*next, address));
      ASSIGN_OR_RETURN(*summary, supervisor_.Reload(*next));
      return absl::OkStatus();
    };
    if (is_ready_) NotifySystemd("RELOADING=1");
    Control(reload, [this, next, summary, respond](const absl::Status& status) {
      proto::AdminReply reply;
      reply.set_message("reloaded: " + *summary);
      if (status.ok()) {
        routes_.SetAccess(*next);
        config_.shutdown_timeout = next->shutdown_timeout;
        config_.stuck_after = next->stuck_after;
      }
      status.ok()
          ? Log(Severity::kInfo, reply.message())
          : Log(Severity::kError, "not reloaded, and nothing has changed: " + status.ToString());
      if (!supervisor_.is_stopping()) NotifySystemd("READY=1", Summarize(Describe()));
      respond(status, reply);
      CloseIfDone();
    });
  }

  void AwaitSignal() {
    signals_.async_wait([this](const error_code& error, int number) {
      if (error) return;
      if (number != SIGHUP) {
        Log(Severity::kInfo,
            "stopping once running steps are done and written; signal again to stop now");
        Stop();
      } else if (!supervisor_.is_stopping()) {
        OnHangUp();
      }
      AwaitSignal();
    });
  }

  // Signals that come during a reload share the next one.
  void OnHangUp() {
    if (++hang_ups_ > 1) return;
    Reload([this](const absl::Status&, const proto::AdminReply&) {
      if (std::exchange(hang_ups_, 0) > 1 && !supervisor_.is_stopping()) OnHangUp();
    });
  }

  void Stop() {
    NotifySystemd("STOPPING=1", "Draining requests");
    signals_.remove(SIGINT);
    signals_.remove(SIGTERM);
    supervisor_.BeginStopping();
    After(deadline_, config_.shutdown_timeout, [this] {
      Log(Severity::kWarning, "shutdown_timeout has passed; cancelling what still runs");
      supervisor_.Cancel();
      After(deadline_, kTimeToAnswer, [this] {
        Close();
        After(deadline_, kTimeToClose, GiveUp);
      });
    });
    http_ ? http_->Drain([this] { Close(); }) : Close();
  }

  // Only a new process can use the GPU again, so this one ends, for systemd to replace it.
  void OnGpuFailure(const absl::Status& error) {
    supervisor_.NoteGpuFailure(error);
    asio::post(loop_, [this, error] {
      status_.Update(Within("the GPU will do no more work for this process", error));
      Log(Severity::kError, absl::StrCat("stopping, as ", status_.message()));
      if (!supervisor_.is_stopping()) Stop();
    });
  }

  static void GiveUp() {
    std::cerr << ErrorPrefix() << "DEADLINE_EXCEEDED: a step or the disk did not stop in time\n";
    std::_Exit(1);
  }

  void CloseIfDone() {
    if (addresses_.empty() && is_ready_ && control_tasks_ == 0 && supervisor_.has_every_job_ended())
      Close();
  }

  void Close() {
    if (std::exchange(is_closing_, true)) return;
    Control([this] { return supervisor_.Close(); },
            [this](const absl::Status& status) {
              status_.Update(status);
              loop_.stop();
            });
  }

  const ConfigSource& source_;
  Config config_;
  std::vector<Descriptor> sockets_;
  const bool are_activated_;
  std::vector<ListenAddress> addresses_;
  const std::optional<absl::Duration> watchdog_ = WatchdogTimeout();

  asio::io_context loop_{1};
  asio::signal_set signals_{loop_, SIGINT, SIGTERM, SIGHUP};
  asio::steady_timer ticker_{loop_};
  asio::steady_timer deadline_{loop_};
  Supervisor supervisor_;
  Routes routes_;
  std::optional<HttpServer> http_;
  AdminSocketFile admin_file_{config_.admin_socket};  // For the control thread.
  AdminServer admin_{loop_, std::bind_front(&Daemon::OnAdmin, this)};
  const gpu::HealthWatcher gpu_watcher_{
      {[](absl::string_view text) { Log(Severity::kWarning, text); },
       std::bind_front(&Daemon::OnGpuFailure, this)}};
  asio::thread_pool control_{1};

  int control_tasks_ = 0;
  absl::Duration control_busy_since_;
  absl::Duration next_poll_;
  int hang_ups_ = 0;
  std::string summary_;
  bool is_ready_ = false;
  bool was_stuck_ = false;
  bool is_closing_ = false;
  absl::Status status_;
};

}  // namespace

absl::Status RunDaemon(const ConfigSource& source) {
  // An arena keeps much of the most that it ever held, and each reload's threads take the next one.
  // With glibc's eight for each core, memory would creep up for hours.
  mallopt(M_ARENA_MAX, CountCores());
  WaitOutShortages();
  // Records hold what models and callers said, so other users get no rights to any file of ours.
  umask(umask(0) | S_IRWXO);
  ASSIGN_OR_RETURN(Config config, source());
  ASSIGN_OR_RETURN(std::vector<Descriptor> sockets, TakeActivatedSockets());
  const bool are_activated = !sockets.empty();
  for (const Descriptor& socket : sockets)
    RETURN_IF_ERROR(CheckExposure(config, AddressOf(socket)));
  if (!are_activated && config.listen) {
    ASSIGN_OR_RETURN(sockets.emplace_back(), Listen(*config.listen));
  }
  for (const auto& job : config.jobs) {
    if (job->serving && sockets.empty())
      Log(Severity::kWarning, "job " + job->name + ": nobody can call it without `listen`");
  }
  return Daemon(&source, std::move(config), std::move(sockets), are_activated).Run();
}

}  // namespace graphtap
