#include "cli/demo/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace graphtap {

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    std::vector<std::string> arguments, const std::string& error_file) {
  if (access(arguments[0].c_str(), X_OK) != 0) {
    const int error = errno;
    return absl::ErrnoToStatus(error, "cannot run " + arguments[0]);
  }
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  // posix_spawn() cannot ask for a signal at the parent's death.
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) {
    const int error = errno;
    return absl::ErrnoToStatus(error, "cannot start " + arguments[0]);
  }
  if (pid > 0) return std::unique_ptr<ChildProcess>(new ChildProcess(pid));
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (!error_file.empty())
    dup2(open(error_file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO);
  if (getppid() == parent) execv(argv[0], argv.data());
  _exit(1);
}

ChildProcess::~ChildProcess() {
  if (pid_ < 0) return;
  kill(pid_, SIGTERM);
  waitpid(pid_, nullptr, 0);
}

bool ChildProcess::HasEnded() {
  if (pid_ >= 0 && waitpid(pid_, &wait_status_, WNOHANG) != 0) pid_ = -1;
  return pid_ < 0;
}

}  // namespace graphtap
