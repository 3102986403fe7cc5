#include "cli/models/kernel_checks.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "runtime/device/backends.h"
#include "runtime/device/health.h"
#include "runtime/device/testing/kernel_check.h"

namespace graphtap {
namespace {

constexpr unsigned kSecondsForACase = 60;  // The first may have to compile PTX.
constexpr int kMaxFaults = 20;
constexpr std::array kDTypes = {DType::kFloat, DType::kHalf};

// The child writes pairs of lines: a name, and then what went wrong with it, which may be nothing.
// The first pair is for the device, and the others for the cases from `first` on.
enum ChildExit : uint8_t { kDone = 0, kCutShort = 1 };

ChildExit RunCases(size_t first, int pipe) {
  const auto say = [pipe](absl::string_view text) {
    dprintf(pipe, "%s\n", absl::StrReplaceAll(text, {{"\n", " "}}).c_str());
  };
  alarm(kSecondsForACase);
  const absl::StatusOr<gpu::Backend*> backend = gpu::FindBackend();
  say(backend.ok() ? (*backend)->devices()[0].name : "");
  say(backend.status().message());
  if (!backend.ok()) return kCutShort;
  const std::vector<gpu::KernelCase> cases = gpu::ListKernelCases();
  for (size_t i = first; i < cases.size() * kDTypes.size(); ++i) {
    const gpu::KernelCase& kernel_case = cases[i / kDTypes.size()];
    const DType dtype = kDTypes[i % kDTypes.size()];
    alarm(kSecondsForACase);
    say(DescribeCase(kernel_case, dtype));
    say(CheckKernel(kernel_case, dtype).message());
    if (!gpu::FatalError().ok()) return kCutShort;
  }
  return kDone;
}

struct ChildReport {
  std::vector<std::string> lines;  // In whole pairs.
  bool is_done = false;
};

std::string DescribeDeath(int status) {
  if (!WIFSIGNALED(status)) return absl::StrCat("the process exited with ", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGALRM) return absl::StrCat("it took over ", kSecondsForACase, " s");
  return absl::StrCat("the process died of SIG", sigabbrev_np(WTERMSIG(status)));
}

absl::StatusOr<ChildReport> RunChild(size_t first) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return absl::ErrnoToStatus(errno, "cannot start a process");
  const pid_t child = fork();
  if (child < 0) return absl::ErrnoToStatus(errno, "cannot start a process");
  if (child == 0) {
    close(ends[0]);
    std::_Exit(RunCases(first, ends[1]));
  }
  close(ends[1]);
  std::string text;
  std::array<char, 4096> buffer{};
  while (true) {
    const ssize_t size = read(ends[0], buffer.data(), buffer.size());
    if (size <= 0) break;
    text.append(buffer.data(), size);
  }
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  ChildReport outcome{absl::StrSplit(text, '\n'),
                      WIFEXITED(status) && WEXITSTATUS(status) == kDone};
  outcome.lines.pop_back();
  // If the child died, its death is what went wrong with the last name that it wrote.
  if (outcome.lines.empty()) outcome.lines.emplace_back();
  if (outcome.lines.size() % 2 == 1) outcome.lines.push_back(DescribeDeath(status));
  return outcome;
}

}  // namespace

absl::StatusOr<KernelReport> CheckKernels() {
  KernelReport report;
  for (int faults = 0; faults < kMaxFaults; ++faults) {
    ASSIGN_OR_RETURN(const ChildReport outcome, RunChild(report.cases));
    const std::vector<std::string>& lines = outcome.lines;
    if (!lines[1].empty() && faults == 0)
      return absl::FailedPreconditionError("no GPU: " + lines[1]);
    if (!lines[1].empty()) break;
    report.device = lines[0];
    for (size_t i = 2; i < lines.size(); i += 2, ++report.cases) {
      if (!lines[i + 1].empty()) report.differences.push_back({lines[i], lines[i + 1]});
    }
    if (outcome.is_done) return report;
  }
  report.differences.push_back({"the cases after those", "not run, as the GPU keeps failing"});
  return report;
}

}  // namespace graphtap
