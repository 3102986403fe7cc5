#include "daemon/work/last_exit.h"

#include <algorithm>
#include <cstring>
#include <set>

namespace graphtap {
namespace {

constexpr int64_t kSlowWorkNanoseconds = 500'000'000;
constexpr int32_t kMaxCrashCount = 1000;

// Blames the job whose thread crashed, if that is known. Otherwise it blames work that had gone on
// for long, as work does before the kernel or a watchdog kills the process. A kill that cuts a
// quick step short is nobody's fault.
std::set<std::string> FindJobsToBlame(const InFlightHeader& header,
                                      const std::vector<InFlightSlot>& slots) {
  std::set<std::string> crashed;
  std::set<std::string> slow;
  std::set<std::string> running;
  for (const InFlightSlot& slot : slots) {
    if (!IsRunning(slot.activity)) continue;
    running.insert(slot.JobName());
    if (slot.has_crashed != 0) crashed.insert(slot.JobName());
    if (slot.activity == Activity::kLoading ||
        slot.running_since < header.heartbeat_at - kSlowWorkNanoseconds)
      slow.insert(slot.JobName());
  }
  if (!crashed.empty()) return crashed;
  return slow.empty() && header.signal != 0 ? running : slow;
}

}  // namespace

LastExit ReadLastExit(absl::string_view table, bool is_exact) {
  InFlightHeader header{};
  if (table.size() >= sizeof(header)) std::memcpy(&header, table.data(), sizeof(header));
  if (header.magic != InFlightHeader::kMagic) return {};
  table.remove_prefix(sizeof(header));
  std::vector<InFlightSlot> slots(std::min(header.slot_count, table.size() / sizeof(InFlightSlot)));
  table.copy(reinterpret_cast<char*>(slots.data()), slots.size() * sizeof(InFlightSlot));

  // A fatal signal's handler brings the copy on the disk up to date.
  LastExit exit{.was_unclean = header.has_exited_cleanly == 0,
                .signal = static_cast<int>(header.signal),
                .is_exact = is_exact || header.signal != 0};
  for (const InFlightSlot& slot : slots) {
    if (slot.activity == Activity::kCrashCount) {
      int& count = exit.crash_counts[slot.JobName()];
      count = std::max(count, std::min(slot.crash_count, kMaxCrashCount));
    } else if (slot.activity == Activity::kUnwritten) {
      exit.unwritten[slot.JobName()] = slot.Unwritten();
    } else if (IsRunning(slot.activity) || slot.activity == Activity::kWaitingRequest) {
      const size_t id_size = std::min<size_t>(slot.id_size, slot.id.size());
      exit.in_flight.push_back({slot.activity, slot.JobName(), {slot.id.data(), id_size}});
    }
  }
  for (const std::string& job : FindJobsToBlame(header, slots)) ++exit.crash_counts[job];
  return exit;
}

}  // namespace graphtap
