#include "daemon/work/in_flight.h"

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <set>

#include "base/status.h"
#include "daemon/system/lasting_memory.h"
#include "daemon/work/in_flight_file.h"
#include "graphtap/base/clock.h"
#include "http/request_parser.h"

namespace graphtap {

// The table is a header and then slots. Times are nanoseconds on Clock::Elapsed().
struct InFlight::Header {
  uint64_t magic;
  int64_t alive_at;
  int64_t signal;
  uint64_t slot_count;  // Those past it have never been used.
  uint64_t has_exited_cleanly;
};

struct InFlight::Slot {
  int64_t since;

  // As UnwrittenRecords, with microseconds since 1970.
  uint64_t unwritten;
  uint64_t last_sequence;
  int64_t first_unwritten_at;
  int64_t last_unwritten_at;

  int32_t strikes;
  Activity activity;  // Stored last, so that no slot is ever half filled in.
  uint8_t has_crashed;
  uint8_t job_size;
  uint8_t id_size;
  std::array<char, 256> job;
  std::array<char, kMaxRequestIdBytes> id;
};

namespace {

using Header = InFlight::Header;
using Slot = InFlight::Slot;

constexpr uint64_t kMagic = 0x32'74'68'67'69'6c'66'67;  // "gflight2"
constexpr int64_t kSuspectAfterNanoseconds = 500'000'000;
constexpr std::array kFatalSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

std::atomic<Header*> live_header = nullptr;
std::atomic<const InFlightFile*> live_file = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;
thread_local Slot* running_here = nullptr;

void OnFatalSignal(int number) {
  if (Header* const header = live_header) {
    header->signal = number;
    if (running_here != nullptr) running_here->has_crashed = 1;
    if (const InFlightFile* const file = live_file) {
      file->Write({reinterpret_cast<const char*>(header),
                   sizeof(Header) + header->slot_count * sizeof(Slot)});
    }
  }
  sigaction(number, &earlier_actions[number], nullptr);
  (void)raise(number);
}

int64_t NowNanos() { return absl::ToInt64Nanoseconds(SystemClock().Elapsed()); }

bool IsRunning(Activity activity) {
  return activity == Activity::kLoading || activity == Activity::kStep ||
         activity == Activity::kRunningRequest;
}

std::string JobOf(const Slot& slot) { return {slot.job.data(), slot.job_size}; }

// The thread that crashed, if it is known. Otherwise work that had gone on for long, as it does
// before the kernel or a watchdog steps in. A kill that cuts a quick step short is nobody's fault.
std::set<std::string> FindSuspects(const Header& header, const std::vector<Slot>& slots) {
  std::set<std::string> crashed;
  std::set<std::string> slow;
  std::set<std::string> running;
  for (const Slot& slot : slots) {
    if (!IsRunning(slot.activity)) continue;
    running.insert(JobOf(slot));
    if (slot.has_crashed != 0) crashed.insert(JobOf(slot));
    if (slot.activity == Activity::kLoading ||
        slot.since < header.alive_at - kSuspectAfterNanoseconds)
      slow.insert(JobOf(slot));
  }
  if (!crashed.empty()) return crashed;
  return slow.empty() && header.signal != 0 ? running : slow;
}

UnwrittenRecords UnwrittenOf(const Slot& slot) {
  return {slot.unwritten, slot.last_sequence, absl::FromUnixMicros(slot.first_unwritten_at),
          absl::FromUnixMicros(slot.last_unwritten_at)};
}

// What an earlier daemon left.
struct Remains {
  explicit Remains(absl::string_view bytes) {
    if (bytes.size() >= sizeof(header)) std::memcpy(&header, bytes.data(), sizeof(header));
    if (header.magic != kMagic) return;
    slots.resize(std::min(header.slot_count, (bytes.size() - sizeof(header)) / sizeof(Slot)));
    bytes.copy(reinterpret_cast<char*>(slots.data()), slots.size() * sizeof(Slot), sizeof(header));
  }

  UncleanExit DescribeExit(bool is_exact) const {
    if (header.magic != kMagic) return {};
    UncleanExit exit{.happened = header.has_exited_cleanly == 0,
                     .signal = static_cast<int>(header.signal),
                     .is_exact = is_exact || header.signal != 0};
    for (const Slot& slot : slots) {
      if (slot.activity == Activity::kSuspected) {
        int& strikes = exit.strikes[JobOf(slot)];
        strikes = std::max(strikes, std::min(slot.strikes, 1000));
      } else if (slot.activity != Activity::kNone && slot.activity < Activity::kSuspected) {
        exit.in_flight.push_back(
            {slot.activity,
             JobOf(slot),
             {slot.id.data(), std::min<size_t>(slot.id_size, slot.id.size())}});
      }
    }
    for (const std::string& job : FindSuspects(header, slots)) ++exit.strikes[job];
    return exit;
  }

  Header header{};
  std::vector<Slot> slots;
};

}  // namespace

InFlight::InFlight() {
  struct sigaction action{};
  action.sa_handler = OnFatalSignal;
  for (const int number : kFatalSignals) sigaction(number, &action, &earlier_actions[number]);
}

absl::StatusOr<std::unique_ptr<InFlight>> InFlight::Open(const std::string& path, size_t capacity,
                                                         UncleanExit& last_exit) {
  const size_t bytes = sizeof(Header) + capacity * sizeof(Slot);
  std::string in_file;
  std::string in_memory;
  std::unique_ptr<InFlightFile> file;
  if (!path.empty()) {
    ASSIGN_OR_RETURN(file, InFlightFile::Open(path, bytes, in_file));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<LastingMemory> memory,
                   LastingMemory::Open(path, bytes, in_memory));
  std::unique_ptr<InFlight> table(new InFlight);
  table->header_ = new (memory->bytes().data()) Header{kMagic, NowNanos()};
  table->slots_ = {reinterpret_cast<Slot*>(table->header_ + 1), capacity};
  table->memory_ = std::move(memory);
  table->file_ = std::move(file);
  live_header = table->header_;
  live_file = table->file_.get();
  if (path.empty()) return table;

  const Remains remains(in_memory.empty() ? in_file : in_memory);
  last_exit = remains.DescribeExit(/*is_exact=*/!in_memory.empty());
  for (const Slot& slot : remains.slots) {
    if (slot.activity == Activity::kUnwritten) table->SetUnwritten(JobOf(slot), UnwrittenOf(slot));
  }
  RETURN_IF_ERROR(table->file_->Start([table = table.get()] { return table->Snapshot(); }));
  return table;
}

InFlight::~InFlight() {
  for (const int number : kFatalSignals) sigaction(number, &earlier_actions[number], nullptr);
  live_header = nullptr;
  live_file = nullptr;
  std::unique_lock lock(mutex_);
  header_->has_exited_cleanly = 1;
  lock.unlock();
  const bool keeps = !unwritten_.empty() || has_blame_;
  if (keeps) memory_->Keep();
  if (file_ != nullptr) file_->Finish(keeps);
}

// Null if the table is full. Hold the mutex.
Slot* InFlight::TakeSlot(absl::string_view job) {
  if (free_.empty() && header_->slot_count < slots_.size())
    free_.push_back(&slots_[header_->slot_count++]);
  if (free_.empty()) return nullptr;
  Slot* const slot = free_.back();
  free_.pop_back();
  slot->job_size = job.copy(slot->job.data(), UINT8_MAX);
  return slot;
}

InFlight::Mark InFlight::Add(Activity activity, absl::string_view job, absl::string_view request_id,
                             int strikes) {
  Mark mark;
  {
    const std::lock_guard lock(mutex_);
    Slot* const slot = TakeSlot(job);
    if (slot == nullptr) return mark;
    slot->id_size = request_id.copy(slot->id.data(), slot->id.size());
    slot->strikes = strikes;
    mark.table_ = this;
    mark.slot_ = slot;
  }
  mark.Set(activity);
  return mark;
}

void InFlight::BlameRunningJob() {
  if (running_here == nullptr) return;
  const std::lock_guard lock(mutex_);
  const std::string job = JobOf(*running_here);
  int strikes = 0;
  for (Slot& slot : slots_.first(header_->slot_count)) {
    if (std::atomic_ref(slot.activity).load() == Activity::kSuspected && JobOf(slot) == job)
      strikes = std::max(strikes, slot.strikes);
  }
  Slot* const slot = TakeSlot(job);
  if (slot == nullptr) return;
  slot->strikes = strikes + 1;
  std::atomic_ref(slot->activity).store(Activity::kSuspected);
  has_blame_ = true;
}

void InFlight::NoteAlive() {
  const std::lock_guard lock(mutex_);
  header_->alive_at = NowNanos();
}

std::map<std::string, UnwrittenRecords> InFlight::ListUnwritten() const {
  std::map<std::string, UnwrittenRecords> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [job, slot] : unwritten_) all[job] = UnwrittenOf(*slot);
  return all;
}

UnwrittenRecords InFlight::FindUnwritten(const std::string& job) const {
  const std::lock_guard lock(mutex_);
  const auto entry = unwritten_.find(job);
  return entry != unwritten_.end() ? UnwrittenOf(*entry->second) : UnwrittenRecords();
}

void InFlight::SetUnwritten(const std::string& job, const UnwrittenRecords& records) {
  const std::lock_guard lock(mutex_);
  Slot*& slot = unwritten_[job];
  if (slot == nullptr) slot = TakeSlot(job);
  if (slot != nullptr) {
    slot->unwritten = records.count;
    slot->last_sequence = records.last_sequence;
    slot->first_unwritten_at = absl::ToUnixMicros(records.first);
    slot->last_unwritten_at = absl::ToUnixMicros(records.last);
    std::atomic_ref(slot->activity)
        .store(records.count > 0 ? Activity::kUnwritten : Activity::kNone,
               std::memory_order_release);
    if (records.count > 0) return;
    free_.push_back(slot);
  }
  unwritten_.erase(job);
}

bool InFlight::lasts() const { return memory_->lasts() || (file_ != nullptr && file_->exists()); }

// The table with only the slots that are in use.
std::string InFlight::Snapshot() const {
  std::string bytes(sizeof(Header), '\0');
  const std::lock_guard lock(mutex_);
  Header header = *header_;
  header.slot_count = 0;
  for (Slot& slot : slots_.first(header_->slot_count)) {
    const Activity activity = std::atomic_ref(slot.activity).load(std::memory_order_acquire);
    if (activity == Activity::kNone) continue;
    const Slot copy{std::atomic_ref(slot.since).load(std::memory_order_relaxed),
                    slot.unwritten,
                    slot.last_sequence,
                    slot.first_unwritten_at,
                    slot.last_unwritten_at,
                    slot.strikes,
                    activity,
                    slot.has_crashed,
                    slot.job_size,
                    slot.id_size,
                    slot.job,
                    slot.id};
    bytes.append(reinterpret_cast<const char*>(&copy), sizeof(copy));
    ++header.slot_count;
  }
  std::memcpy(bytes.data(), &header, sizeof(header));
  return bytes;
}

std::map<std::string, absl::Duration> InFlight::RunningAges() const {
  std::map<std::string, absl::Duration> ages;
  const std::lock_guard lock(mutex_);
  for (Slot& slot : slots_.first(header_->slot_count)) {
    if (!IsRunning(std::atomic_ref(slot.activity).load(std::memory_order_acquire))) continue;
    const int64_t since = std::atomic_ref(slot.since).load(std::memory_order_relaxed);
    absl::Duration& age = ages[JobOf(slot)];
    age = std::max(age, absl::Nanoseconds(NowNanos() - since));
  }
  return ages;
}

InFlight::Mark::~Mark() {
  if (slot_ == nullptr) return;
  Set(Activity::kNone);
  const std::lock_guard lock(table_->mutex_);
  table_->free_.push_back(slot_);
}

void InFlight::Mark::Set(Activity activity) {
  if (slot_ == nullptr) return;
  if (IsRunning(activity)) {
    std::atomic_ref(slot_->since).store(NowNanos(), std::memory_order_relaxed);
    running_here = slot_;
  } else if (running_here == slot_) {
    running_here = nullptr;
  }
  std::atomic_ref(slot_->activity).store(activity, std::memory_order_release);
}

}  // namespace graphtap
