#include "daemon/work/crash_handler.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

namespace graphtap {
namespace {

constexpr std::array kFatalSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

std::atomic<InFlightHeader*> live_header = nullptr;
std::atomic<const InFlightFile*> live_file = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

void OnFatalSignal(int number, siginfo_t* cause, void* /*context*/) {
  if (InFlightHeader* const header = live_header) {
    header->signal = number;
    if (slot_of_this_thread != nullptr) slot_of_this_thread->has_crashed = 1;
    if (const InFlightFile* const file = live_file) {
      file->Write({reinterpret_cast<const char*>(header),
                   sizeof(InFlightHeader) + header->slot_count * sizeof(InFlightSlot)});
    }
  }
  sigaction(number, &earlier_actions[number], nullptr);
  // The kernel would drop the raised signal for process 1 of a container. A real fault recurs once
  // this handler returns, and then ends even that process, with a core dump.
  if (getpid() == 1 && cause->si_code <= 0) _exit(128 + number);
  (void)raise(number);
}

}  // namespace

CrashHandler::CrashHandler(InFlightHeader* header, const InFlightFile* file) {
  live_header = header;
  live_file = file;
  struct sigaction action{};
  action.sa_sigaction = OnFatalSignal;
  action.sa_flags = SA_SIGINFO;
  for (const int number : kFatalSignals) sigaction(number, &action, &earlier_actions[number]);
}

CrashHandler::~CrashHandler() {
  for (const int number : kFatalSignals) sigaction(number, &earlier_actions[number], nullptr);
  live_header = nullptr;
  live_file = nullptr;
}

}  // namespace graphtap
