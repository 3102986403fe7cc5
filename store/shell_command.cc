#include "store/shell_command.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/descriptor.h"
#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/clock.h"

namespace graphtap {
namespace {

constexpr absl::Duration kLongestCommand = absl::Minutes(1);
constexpr size_t kMaxOutputBytes = kMiB;
constexpr int kPollMilliseconds = 10;

// The child gets none of our descriptors, and none of the signals that we block or ignore.
absl::StatusOr<pid_t> SpawnShell(std::string command, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> arguments = {shell.data(), flag.data(), command.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawn(&child, shell.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start /bin/sh");
  return child;
}

// Waits a moment for output, and returns whether there was any. At its end it closes `pipe`.
bool ReadSome(Descriptor& pipe, std::string& output) {
  pollfd source{pipe.get(), POLLIN};
  if (poll(&source, 1, kPollMilliseconds) <= 0) return false;
  std::array<char, 4096> bytes{};
  const ssize_t count = TEMP_FAILURE_RETRY(read(pipe.get(), bytes.data(), bytes.size()));
  if (count <= 0) {
    pipe = Descriptor();
    return false;
  }
  output.append(bytes.data(), count);
  return true;
}

}  // namespace

absl::StatusOr<std::string> RunShellCommand(const std::string& command,
                                            const std::atomic<bool>* cancelled) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  Descriptor pipe(ends[0]);
  ASSIGN_OR_RETURN(const pid_t child, SpawnShell(command, Descriptor(ends[1]).get()));

  // A program that the command leaves running may hold the pipe open, so its end is not awaited.
  const absl::Duration deadline = SystemClock().Elapsed() + kLongestCommand;
  std::string output;
  int status = 0;
  bool has_exited = false;
  while (ReadSome(pipe, output) || !has_exited) {
    absl::Status stop;
    if (cancelled != nullptr && *cancelled) stop = absl::CancelledError("cancelled");
    if (output.size() > kMaxOutputBytes)
      stop = absl::ResourceExhaustedError("its output is over " + FormatBytes(kMaxOutputBytes));
    if (SystemClock().Elapsed() > deadline)
      stop = absl::DeadlineExceededError("it did not finish in a minute");
    if (!has_exited) {
      if (!stop.ok()) kill(child, SIGKILL);
      has_exited = TEMP_FAILURE_RETRY(waitpid(child, &status, stop.ok() ? WNOHANG : 0)) != 0;
    }
    RETURN_IF_ERROR(stop);
  }
  if (status == 0) return output;
  return absl::FailedPreconditionError(
      WIFEXITED(status) ? absl::StrCat("it exited with status ", WEXITSTATUS(status))
                        : absl::StrCat("it was killed by signal ", WTERMSIG(status)));
}

}  // namespace graphtap
