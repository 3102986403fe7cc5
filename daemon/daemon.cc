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
#include "daemon/protocols/servers.h"
#include "daemon/system/log.h"
#include "daemon/system/process.h"
#include "daemon/system/service_reporter.h"
#include "daemon/system/socket_file.h"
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
  Daemon(const ConfigSource* source, Config config, Listeners listeners)
      : source_(*source),
        config_(std::move(config)),
        listens_(!listeners.is_empty()),
        are_activated_(listeners.are_activated),
        supervisor_(
            config_,
            {.retries_loads = *config_.retries_loads,
             .on_steps_ended = [this] { asio::post(loop_, [this] { CloseIfDone(); }); },
             .post_to_loop = [this](auto action) { asio::post(loop_, std::move(action)); }}),
        catalog_(&supervisor_,
                 [this] { return is_control_stuck_ || !supervisor_.FindStuckWork().empty(); }),
        servers_(loop_, &catalog_, config_, std::move(listeners),
                 [this](proto::DaemonStatus& status) { status = Describe(); }) {}

  absl::Status Run() {
    // A socket from systemd holds its callers until there are models to answer them.
    if (!are_activated_) RETURN_IF_ERROR(servers_.Start());
    NotifySystemd("", "Loading models");
    AwaitSignal();
    Tick();
    control_.Run([this] { return Start(); }, std::bind_front(&Daemon::OnStarted, this));
    loop_.run();
    control_.Join();
    return status_;
  }

 private:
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

  void OnStarted(absl::Status status) {
    if (supervisor_.is_stopping()) return;
    if (status.ok() && are_activated_) status = servers_.Start();
    if (!status.ok()) {
      status_ = status;
      return Stop();
    }
    is_ready_ = true;
    reloaded_at_ = SystemClock().Elapsed();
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
      if (config_.reload_every && now + kTickPeriod / 2 >= reloaded_at_ + *config_.reload_every)
        Reload(/*is_asked_for=*/false, [](const absl::Status&, const proto::AdminReply&) {});
    }
    is_control_stuck_ = is_ready_ && control_.busy_time() > config_.stuck_after;
    // Describe() takes the jobs' locks, so a deadlock starves the watchdog too.
    const proto::DaemonStatus status = Describe();
    reporter_.ReportHealth(FindStuckWork());
    if (is_ready_) reporter_.ReportStatus(status);
    RunAfter(ticker_, std::min(kTickPeriod, reporter_.max_period()), [this] { Tick(); });
  }

  std::string FindStuckWork() const {
    std::string stuck = supervisor_.FindStuckWork();
    if (stuck.empty() && is_control_stuck_)
      return "a reload or a look for new versions has taken longer than stuck_after";
    return stuck;
  }

  proto::DaemonStatus Describe() const {
    proto::DaemonStatus status;
    status.set_pid(getpid());
    servers_.Describe(status);
    supervisor_.Describe(status);
    status.set_trouble(supervisor_.is_stopping() ? "it is stopping" : FindStuckWork());
    return status;
  }

  // Runs on the control thread. Returns a summary of what changed.
  absl::StatusOr<std::string> ReloadJobs(Config& next, bool is_asked_for) {
    if (!supervisor_.has_started()) return absl::UnavailableError("the daemon did not start");
    ASSIGN_OR_RETURN(next, source_());
    SetDefaultsBySockets(listens_, next);
    if (!is_asked_for && supervisor_.IsRunning(next)) return "";
    RETURN_IF_ERROR(servers_.CheckExposure(next));
    return supervisor_.Reload(next, /*waits_for_new_models=*/!is_asked_for);
  }

  // A reload that nobody asked for is quiet, unless it has something new to say.
  void Reload(bool is_asked_for, const AdminServer::Respond& respond) {
    const auto next = std::make_shared<Config>();
    const auto summary = std::make_shared<std::string>();
    const auto reload = [this, next, summary, is_asked_for]() -> absl::Status {
      ASSIGN_OR_RETURN(*summary, ReloadJobs(*next, is_asked_for));
      return absl::OkStatus();
    };
    if (is_ready_ && is_asked_for) NotifySystemd("RELOADING=1");
    control_.Run(reload, [this, next, summary, is_asked_for, respond](const absl::Status& status) {
      proto::AdminReply reply;
      reply.set_message("reloaded: " + *summary);
      if (!summary->empty()) {
        CopyReloadableSettings(*next, config_);
        servers_.Reconfigure(config_);
        Log(Severity::kInfo, reply.message());
      } else if (!status.ok() && (is_asked_for || status != last_reload_)) {
        Log(Severity::kError, "not reloaded, and nothing has changed: " + status.ToString());
      }
      last_reload_ = status;
      reloaded_at_ = SystemClock().Elapsed();
      if (is_asked_for && !supervisor_.is_stopping()) reporter_.ReportReady(Describe());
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
    Reload(/*is_asked_for=*/true, [this](const absl::Status&, const proto::AdminReply&) {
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
    servers_.Drain([this] { Close(); });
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
    if (!listens_ && is_ready_ && control_.is_idle() && supervisor_.has_every_job_ended()) Close();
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
  const bool listens_;
  const bool are_activated_;  // The sockets come from systemd.
  ServiceReporter reporter_;

  asio::io_context loop_{1};
  asio::signal_set signals_{loop_, SIGINT, SIGTERM, SIGHUP};
  asio::steady_timer ticker_{loop_};
  asio::steady_timer deadline_{loop_};
  Supervisor supervisor_;
  std::atomic<bool> is_control_stuck_ = false;
  Catalog catalog_;
  Servers servers_;

  // Only the control thread uses this.
  SocketFile admin_file_{config_.admin_socket, "the admin socket"};
  ControlThread control_{loop_};
  AdminCommands commands_{&supervisor_,
                          &control_,
                          {[this] { return Describe(); },
                           std::bind_front(&Daemon::Reload, this, /*is_asked_for=*/true)}};
  AdminServer admin_{loop_, std::bind_front(&AdminCommands::Handle, &commands_)};
  const gpu::HealthWatcher gpu_watcher_{
      {[](absl::string_view text) { Log(Severity::kWarning, text); },
       std::bind_front(&Daemon::OnGpuFailure, this)}};

  absl::Duration next_poll_;
  absl::Duration reloaded_at_;
  absl::Status last_reload_;
  int hang_ups_ = 0;
  bool is_ready_ = false;
  bool is_closing_ = false;
  absl::Status status_;
};

}  // namespace

absl::Status RunDaemon(const ConfigSource& source) {
  PrepareProcess();
  ASSIGN_OR_RETURN(Config config, source());
  ASSIGN_OR_RETURN(Listeners listeners, Listeners::Open(config));
  for (const auto& job : config.jobs) {
    if (job->serving && listeners.is_empty())
      Log(Severity::kWarning, "job " + job->name + ": nobody can call it without `listen`");
  }
  SetDefaultsBySockets(!listeners.is_empty(), config);
  return Daemon(&source, std::move(config), std::move(listeners)).Run();
}

}  // namespace graphtap
