#include "daemon/daemon.h"

#include <iostream>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/status.h"
#include "daemon/config/reloading.h"
#include "daemon/jobs/supervisor.h"
#include "daemon/protocols/admin_commands.h"
#include "daemon/protocols/routes.h"
#include "daemon/system/admin_socket_file.h"
#include "daemon/system/log.h"
#include "daemon/system/process.h"
#include "daemon/system/service_reporter.h"
#include "program/signals.h"
#include "runtime/device/health.h"

namespace graphtap {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr absl::Duration kTickPeriod = absl::Seconds(1);

// After shutdown_timeout, cancelled requests get the first of these to be answered, and the runs
// then get the second to close.
constexpr absl::Duration kTimeToAnswer = absl::Seconds(1);
constexpr absl::Duration kTimeToClose = absl::Seconds(10);

void RunAfter(asio::steady_timer& timer, absl::Duration delay, std::function<void()> action) {
  timer.expires_after(absl::ToChronoNanoseconds(delay));
  timer.async_wait([action = std::move(action)](const error_code& error) {
    if (!error) action();
  });
}

// The config alone cannot settle this default, because systemd may hand the daemon its sockets.
void SetDefaultsBySockets(bool listens, Config& config) {
  if (!config.retries_loads) config.retries_loads = listens;
}

[[noreturn]] void ExitWithoutClosing() {
  std::cerr << ErrorPrefix() << "DEADLINE_EXCEEDED: a step or the disk did not stop in time\n";
  std::_Exit(1);
}

// Takes the process from its start, through reloads, to its end. The event loop has the sockets,
// signals and timers, and never waits. Anything that may wait runs on the control thread.
class Daemon {
 public:
  Daemon(const ConfigSource* source, Config config, std::vector<Descriptor> sockets,
         bool are_activated)
      : source_(*source),
        config_(std::move(config)),
        sockets_(std::move(sockets)),
        are_activated_(are_activated),
        supervisor_(
            config_,
            {.retries_loads = *config_.retries_loads,
             .on_steps_ended = [this] { asio::post(loop_, [this] { CloseIfDone(); }); },
             .post_to_loop = [this](auto action) { asio::post(loop_, std::move(action)); }}),
        routes_(
            &supervisor_, config_, [this] { return !FindStuckWork().empty(); },
            [this](proto::DaemonStatus& status) { status = Describe(); }) {
    for (const Descriptor& socket : sockets_) addresses_.push_back(AddressOf(socket));
    const size_t room = RaiseDescriptorLimit(config_.jobs.size());
    if (!sockets_.empty() && room < config_.http.max_connections) {
      Log(Severity::kWarning,
          absl::StrCat("the limit on open files leaves room for ", room, " connections"));
      config_.http.max_connections = room;
    }
  }

  absl::Status Run() {
    // A socket from systemd holds its callers until there are models to answer them.
    if (!are_activated_) Serve();
    NotifySystemd("", "Loading models");
    AwaitSignal();
    Tick();
    control_.Run([this] { return Start(); }, std::bind_front(&Daemon::OnStarted, this));
    loop_.run();
    control_.Join();
    return status_;
  }

 private:
  void Serve() {
    if (sockets_.empty()) return;
    http_.emplace(loop_, std::move(sockets_), config_.http, &routes_);
    for (const ListenAddress& address : addresses_)
      Log(Severity::kInfo, "listening on http://" + address.text);
  }

  // These three run on the control thread.
  absl::Status Start() {
    RETURN_IF_ERROR(supervisor_.Start());
    absl::Status status = OpenAdminSocket();
    if (!absl::IsResourceExhausted(status)) return status;
    Log(Severity::kError, absl::StrCat(status.message(), "; will try again"));
    return absl::OkStatus();
  }

  absl::Status Poll() {
    // The socket is missing if the disk was full, or if somebody has deleted it.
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

  void OnStarted(const absl::Status& status) {
    if (supervisor_.is_stopping()) return;
    if (!status.ok()) {
      status_ = status;
      return Stop();
    }
    is_ready_ = true;
    if (are_activated_) Serve();
    Log(Severity::kInfo, "ready");
    reporter_.ReportReady(Describe());
    CloseIfDone();
  }

  void Tick() {
    supervisor_.Heartbeat();
    const absl::Duration now = SystemClock().Elapsed();
    if (is_ready_ && control_.is_idle() && !supervisor_.is_stopping() && now >= next_poll_) {
      next_poll_ = now + kTickPeriod / 2;
      control_.Run([this] { return Poll(); }, [this](const absl::Status&) { CloseIfDone(); });
    }
    // Describe() takes the jobs' locks, so a deadlock starves the watchdog too.
    const proto::DaemonStatus status = Describe();
    reporter_.ReportHealth(FindStuckWork());
    if (is_ready_) reporter_.ReportStatus(status);
    RunAfter(ticker_, std::min(kTickPeriod, reporter_.max_period()), [this] { Tick(); });
  }

  std::string FindStuckWork() const {
    std::string stuck = supervisor_.FindStuckWork();
    if (stuck.empty() && is_ready_ && control_.busy_time() > config_.stuck_after)
      return "a reload or a look for new versions has taken longer than stuck_after";
    return stuck;
  }

  proto::DaemonStatus Describe() const {
    proto::DaemonStatus status;
    status.set_pid(getpid());
    for (const ListenAddress& address : addresses_) status.add_listen(address.text);
    supervisor_.Describe(status);
    status.set_trouble(supervisor_.is_stopping() ? "it is stopping" : FindStuckWork());
    return status;
  }

  void Reload(const AdminServer::Respond& respond) {
    const auto next = std::make_shared<Config>();
    const auto summary = std::make_shared<std::string>();
    const auto reload = [this, next, summary]() -> absl::Status {
      if (!supervisor_.has_started()) return absl::UnavailableError("the daemon did not start");
      ASSIGN_OR_RETURN(*next, source_());
      SetDefaultsBySockets(!addresses_.empty(), *next);
      for (const ListenAddress& address : addresses_)
        RETURN_IF_ERROR(CheckExposure(*next, address));
      ASSIGN_OR_RETURN(*summary, supervisor_.Reload(*next));
      return absl::OkStatus();
    };
    if (is_ready_) NotifySystemd("RELOADING=1");
    control_.Run(reload, [this, next, summary, respond](const absl::Status& status) {
      proto::AdminReply reply;
      reply.set_message("reloaded: " + *summary);
      if (status.ok()) {
        CopyReloadableSettings(*next, config_);
        routes_.SetAccess(config_);
        Log(Severity::kInfo, reply.message());
      } else {
        Log(Severity::kError, "not reloaded, and nothing has changed: " + status.ToString());
      }
      if (!supervisor_.is_stopping()) reporter_.ReportReady(Describe());
      respond(status, reply);
      CloseIfDone();
    });
  }

  void AwaitSignal() {
    signals_.async_wait([this](const error_code& error, int number) {
      if (error) return;
      if (number != SIGHUP) {
        Stop();
        Log(Severity::kInfo,
            "stopping once running steps are done and written; signal again to stop now");
      } else if (!supervisor_.is_stopping()) {
        OnHangUp();
      }
      AwaitSignal();
    });
  }

  // All the signals that come during one reload share the next.
  void OnHangUp() {
    ++hang_ups_;
    if (hang_ups_ > 1) return;
    Reload([this](const absl::Status&, const proto::AdminReply&) {
      const bool came_again = hang_ups_ > 1;
      hang_ups_ = 0;
      if (came_again && !supervisor_.is_stopping()) OnHangUp();
    });
  }

  void Stop() {
    NotifySystemd("STOPPING=1", "Draining requests");
    signals_.remove(SIGINT);
    signals_.remove(SIGTERM);
    EndOnStopSignals();
    supervisor_.BeginStopping();
    RunAfter(deadline_, config_.shutdown_timeout, [this] {
      Log(Severity::kWarning, "shutdown_timeout has passed; cancelling what still runs");
      supervisor_.Cancel();
      RunAfter(deadline_, kTimeToAnswer, [this] {
        Close();
        RunAfter(deadline_, kTimeToClose, ExitWithoutClosing);
      });
    });
    if (!http_) return Close();
    http_->Drain([this] { Close(); });
  }

  // Only a new process can use the GPU again, so this one ends, for systemd to replace it.
  void OnGpuFailure(const absl::Status& error) {
    supervisor_.RecordGpuFailure(error);
    asio::post(loop_, [this, error] {
      status_.Update(Within("the GPU will do no more work for this process", error));
      Log(Severity::kError, absl::StrCat("stopping, as ", status_.message()));
      if (!supervisor_.is_stopping()) Stop();
    });
  }

  // A daemon that does not listen has nothing left to do once every job has ended.
  void CloseIfDone() {
    if (addresses_.empty() && is_ready_ && control_.is_idle() && supervisor_.has_every_job_ended())
      Close();
  }

  void Close() {
    if (is_closing_) return;
    is_closing_ = true;
    control_.Run([this] { return supervisor_.Close(); },
                 [this](const absl::Status& status) {
                   status_.Update(status);
                   loop_.stop();
                 });
  }

  const ConfigSource& source_;
  Config config_;
  std::vector<Descriptor> sockets_;
  const bool are_activated_;  // The sockets come from systemd.
  std::vector<ListenAddress> addresses_;
  ServiceReporter reporter_;

  asio::io_context loop_{1};
  asio::signal_set signals_{loop_, SIGINT, SIGTERM, SIGHUP};
  asio::steady_timer ticker_{loop_};
  asio::steady_timer deadline_{loop_};
  Supervisor supervisor_;
  Routes routes_;
  std::optional<HttpServer> http_;
  AdminSocketFile admin_file_{config_.admin_socket};  // Only the control thread uses this.
  ControlThread control_{loop_};
  AdminCommands commands_{&supervisor_,
                          &control_,
                          {[this] { return Describe(); }, std::bind_front(&Daemon::Reload, this)}};
  AdminServer admin_{loop_, std::bind_front(&AdminCommands::Handle, &commands_)};
  const gpu::HealthWatcher gpu_watcher_{
      {[](absl::string_view text) { Log(Severity::kWarning, text); },
       std::bind_front(&Daemon::OnGpuFailure, this)}};

  absl::Duration next_poll_;
  int hang_ups_ = 0;
  bool is_ready_ = false;
  bool is_closing_ = false;
  absl::Status status_;
};

}  // namespace

absl::Status RunDaemon(const ConfigSource& source) {
  PrepareProcess();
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
  SetDefaultsBySockets(!sockets.empty(), config);
  return Daemon(&source, std::move(config), std::move(sockets), are_activated).Run();
}

}  // namespace graphtap
