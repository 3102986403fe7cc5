#include <csignal>
#include <cstdlib>
#include <filesystem>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>

#include "base/install_prefix.h"
#include "base/status.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/demo/child_process.h"
#include "graphtap/base/file_system.h"
#include "http/listener.h"
#include "program/admin_socket.h"
#include "program/config_table.h"
#include "program/locations.h"
#include "program/streams.h"

namespace graphtap {
namespace {

constexpr absl::string_view kDemoGraph =
#include "demo_graph.inc"
    ;

constexpr absl::string_view kDemoJob = R"(
[[job]]
name = "room"
model = "thermostat.pbtxt"
every = "300ms"
init = ["init"]
target = ["step"]
fetch = ["temperature"]
)";

// Holds back the signals that end the demo, so that it can stop its children and remove its files.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals_, number);
    sigprocmask(SIG_BLOCK, &signals_, nullptr);
  }

  // Waits a moment for one of them, and returns whether it came.
  bool AwaitBriefly() const {
    const timespec timeout = absl::ToTimespec(absl::Milliseconds(50));
    return sigtimedwait(&signals_, nullptr, &timeout) > 0;
  }

 private:
  sigset_t signals_{};
};

// Returns the address of the daemon's dashboard, or nothing if the daemon is not yet ready.
std::optional<std::string> FindAddress(const std::string& admin_socket) {
  proto::AdminRequest request;
  request.set_command(proto::AdminRequest::STATUS);
  const absl::StatusOr<proto::AdminReply> reply =
      CallDaemon(admin_socket, request, absl::Seconds(5));
  if (!reply.ok() || reply->status().listen().empty()) return std::nullopt;
  return reply->status().listen(0);
}

absl::Status DaemonFailure(const std::string& error_file) {
  const std::string errors = ReadFile(LocalFileSystem(), error_file, kMiB).value_or("");
  const absl::string_view lines = absl::StripTrailingAsciiWhitespace(errors);
  return absl::UnavailableError(
      absl::StrCat("graphtapd has ended: ", lines.substr(lines.rfind('\n') + 1)));
}

// Runs the real daemon and the real `tail`, so that the demo shows just what a user will get.
class Demo final : public Command {
 public:
  Help Describe() const override {
    return {"demo", "Record a small built-in graph, follow its log, and serve its dashboard.",
            "graphtap demo --logdir logs --listen 127.0.0.1:8501\n"
            "graphtap demo"};
  }

  void Declare(Flags& flags) override {
    flags.Option("--logdir", "DIR", logdir_, "Keep the records here (a temporary directory)");
    flags.RefuseEmpty("--logdir");
    flags.Parsed("--listen", "ADDRESS:PORT", address_, ParseListenAddress,
                 "Where to serve the dashboard (a free port on 127.0.0.1)");
  }

  absl::Status Run() override {
    if (!address_.is_loopback)
      return WrongUsage("The demo has no token, so --listen must be a loopback address.");
    const StopSignals signals;
    std::string directory = std::filesystem::temp_directory_path() / "graphtap-demo-XXXXXX";
    if (mkdtemp(directory.data()) == nullptr) {
      const int error = errno;
      return absl::ErrnoToStatus(error, "cannot make " + directory);
    }
    const absl::Cleanup remove = [&] {
      std::error_code ignored;
      std::filesystem::remove_all(directory, ignored);
    };
    return RunIn(std::filesystem::absolute(directory), signals);
  }

 private:
  absl::Status RunIn(const std::string& directory, const StopSignals& signals) const {
    const std::string logdir =
        logdir_.empty() ? JoinPath(directory, "logs") : std::filesystem::absolute(logdir_).string();
    const std::string config = JoinPath(directory, "demo.toml");
    RETURN_IF_ERROR(
        WriteFile(LocalFileSystem(), JoinPath(directory, "thermostat.pbtxt"), kDemoGraph));
    RETURN_IF_ERROR(WriteFile(LocalFileSystem(), config,
                              absl::StrCat("logdir = ", ConfigTable::Quote(logdir),
                                           "\nlisten = ", ConfigTable::Quote(address_.text),
                                           "\nstate_directory = \"state\"\n", kDemoJob)));
    ASSIGN_OR_RETURN(const std::string admin_socket, FindAdminSocket(config));

    const std::filesystem::path bin = InstallPrefix() / "bin";
    const std::string errors = JoinPath(directory, "graphtapd.log");
    ASSIGN_OR_RETURN(const std::unique_ptr<ChildProcess> daemon,
                     ChildProcess::Start({bin / "graphtapd", "--config", config}, errors));
    std::optional<std::string> address;
    while (!address) {
      if (signals.AwaitBriefly()) return absl::OkStatus();
      if (daemon->HasEnded()) return DaemonFailure(errors);
      address = FindAddress(admin_socket);
    }

    RETURN_IF_ERROR(
        Say(absl::StrCat("graphtapd is running a graph that prints a room's temperature, and "
                         "asserts that it is safe.\n"
                         "Its dashboard is at http://",
                         *address, "/\nPress Ctrl-C to stop.\n\n$ graphtapd --config ", config,
                         " &\n$ graphtap tail ", logdir, " -f")));
    ASSIGN_OR_RETURN(const std::unique_ptr<ChildProcess> follower,
                     ChildProcess::Start({bin / "graphtap", "tail", logdir, "-f"}));
    while (!signals.AwaitBriefly()) {
      if (daemon->HasEnded()) return DaemonFailure(errors);
      // It ends by itself when the pipe that it writes to is closed.
      if (follower->HasEnded())
        return follower->has_succeeded() ? absl::OkStatus()
                                         : absl::UnavailableError("tail has failed");
    }
    return absl::OkStatus();
  }

  std::string logdir_;
  ListenAddress address_ = *ParseListenAddress("127.0.0.1:0");
};

}  // namespace

std::unique_ptr<Command> DemoCommand() { return std::make_unique<Demo>(); }

}  // namespace graphtap
