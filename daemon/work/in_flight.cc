#include "daemon/work/in_flight.h"

#include <atomic>
#include <cstring>

#include "base/status.h"
#include "daemon/system/shared_memory.h"
#include "daemon/work/crash_handler.h"
#include "daemon/work/in_flight_file.h"

namespace graphtap {
namespace {

Activity LoadActivity(InFlightSlot& slot) {
  return std::atomic_ref(slot.activity).load(std::memory_order_acquire);
}

void StoreActivity(InFlightSlot& slot, Activity activity) {
  std::atomic_ref(slot.activity).store(activity, std::memory_order_release);
}

int64_t LoadRunningSince(InFlightSlot& slot) {
  return std::atomic_ref(slot.running_since).load(std::memory_order_relaxed);
}

}  // namespace

InFlight::InFlight(std::unique_ptr<SharedMemory> memory, std::unique_ptr<InFlightFile> file,
                   size_t capacity, const Clock* clock)
    : clock_(*clock),
      memory_(std::move(memory)),
      file_(std::move(file)),
      header_(new(memory_->bytes().data())
                  InFlightHeader{InFlightHeader::kMagic, NowNanoseconds()}),
      slots_(reinterpret_cast<InFlightSlot*>(header_ + 1), capacity),
      crash_handler_(std::make_unique<CrashHandler>(header_, file_.get())) {}

absl::StatusOr<std::unique_ptr<InFlight>> InFlight::Open(const std::string& path, size_t capacity,
                                                         const Clock* clock, LastExit& last_exit) {
  const size_t bytes = sizeof(InFlightHeader) + capacity * sizeof(InFlightSlot);
  std::string in_file;
  std::string in_memory;
  std::unique_ptr<InFlightFile> file;
  if (!path.empty()) {
    ASSIGN_OR_RETURN(file, InFlightFile::Open(path, bytes, in_file));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<SharedMemory> memory,
                   SharedMemory::Open(path, bytes, in_memory));
  std::unique_ptr<InFlight> table(
      new InFlight(std::move(memory), std::move(file), capacity, clock));
  if (path.empty()) return table;

  const bool is_exact = !in_memory.empty();
  last_exit = ReadLastExit(is_exact ? in_memory : in_file, is_exact);
  for (const auto& [job, records] : last_exit.unwritten) table->SetUnwritten(job, records);
  RETURN_IF_ERROR(table->file_->Start([table = table.get()] { return table->Snapshot(); }));
  return table;
}

InFlight::~InFlight() {
  crash_handler_.reset();
  bool must_keep = false;
  {
    const MutexLock lock(mutex_);
    header_->has_exited_cleanly = 1;
    must_keep = !unwritten_.empty() || blames_a_job_;
  }
  if (must_keep) memory_->Keep();
  if (file_ != nullptr) file_->Finish(must_keep);
}

std::span<InFlightSlot> InFlight::UsedSlots() const { return slots_.first(header_->slot_count); }

// Returns null if the table is full.
InFlightSlot* InFlight::TakeSlot(absl::string_view job) {
  if (free_.empty()) {
    if (header_->slot_count == slots_.size()) return nullptr;
    free_.push_back(&slots_[header_->slot_count]);
    ++header_->slot_count;
  }
  InFlightSlot* const slot = free_.back();
  free_.pop_back();
  slot->job_size = job.copy(slot->job.data(), UINT8_MAX);
  return slot;
}

void InFlight::FreeSlot(InFlightSlot* slot) {
  const MutexLock lock(mutex_);
  free_.push_back(slot);
}

InFlight::Entry InFlight::Add(Activity activity, absl::string_view job,
                              absl::string_view request_id, int crash_count) {
  Entry entry;
  {
    const MutexLock lock(mutex_);
    InFlightSlot* const slot = TakeSlot(job);
    if (slot == nullptr) return entry;
    slot->id_size = request_id.copy(slot->id.data(), slot->id.size());
    slot->crash_count = crash_count;
    entry.table_ = this;
    entry.slot_ = slot;
  }
  entry.Set(activity);
  return entry;
}

void InFlight::BlameRunningJob() {
  if (slot_of_this_thread == nullptr) return;
  const MutexLock lock(mutex_);
  const std::string job = slot_of_this_thread->JobName();
  int earlier_crashes = 0;
  for (InFlightSlot& slot : UsedSlots()) {
    if (LoadActivity(slot) == Activity::kCrashCount && slot.JobName() == job)
      earlier_crashes = std::max(earlier_crashes, slot.crash_count);
  }
  InFlightSlot* const slot = TakeSlot(job);
  if (slot == nullptr) return;
  slot->crash_count = earlier_crashes + 1;
  StoreActivity(*slot, Activity::kCrashCount);
  blames_a_job_ = true;
}

void InFlight::Heartbeat() {
  const MutexLock lock(mutex_);
  header_->heartbeat_at = NowNanoseconds();
}

std::map<std::string, UnwrittenRecords> InFlight::ListUnwritten() const {
  std::map<std::string, UnwrittenRecords> all;
  const MutexLock lock(mutex_);
  for (const auto& [job, slot] : unwritten_) all[job] = slot->Unwritten();
  return all;
}

UnwrittenRecords InFlight::FindUnwritten(const std::string& job) const {
  const MutexLock lock(mutex_);
  const auto entry = unwritten_.find(job);
  return entry != unwritten_.end() ? entry->second->Unwritten() : UnwrittenRecords();
}

void InFlight::SetUnwritten(const std::string& job, const UnwrittenRecords& records) {
  const MutexLock lock(mutex_);
  const auto entry = unwritten_.find(job);
  InFlightSlot* const slot = entry != unwritten_.end() ? entry->second : TakeSlot(job);
  if (slot == nullptr) return;
  if (records.count == 0) {
    StoreActivity(*slot, Activity::kNone);
    free_.push_back(slot);
    unwritten_.erase(job);
    return;
  }
  slot->unwritten = records.count;
  slot->last_sequence = records.last_sequence;
  slot->first_unwritten_at = absl::ToUnixMicros(records.first);
  slot->last_unwritten_at = absl::ToUnixMicros(records.last);
  StoreActivity(*slot, Activity::kUnwritten);
  unwritten_[job] = slot;
}

bool InFlight::outlives_process() const {
  return memory_->outlives_process() || (file_ != nullptr && file_->exists());
}

// Returns the table's bytes, with only the slots that are in use.
std::string InFlight::Snapshot() const {
  std::string bytes(sizeof(InFlightHeader), '\0');
  const MutexLock lock(mutex_);
  InFlightHeader header = *header_;
  header.slot_count = 0;
  for (InFlightSlot& slot : UsedSlots()) {
    const Activity activity = LoadActivity(slot);
    if (activity == Activity::kNone) continue;
    // A plain copy of the slot would race with the two fields that change without the mutex.
    const InFlightSlot copy{
        LoadRunningSince(slot), slot.unwritten,   slot.last_sequence, slot.first_unwritten_at,
        slot.last_unwritten_at, slot.crash_count, activity,           slot.has_crashed,
        slot.job_size,          slot.id_size,     slot.job,           slot.id};
    bytes.append(reinterpret_cast<const char*>(&copy), sizeof(copy));
    ++header.slot_count;
  }
  std::memcpy(bytes.data(), &header, sizeof(header));
  return bytes;
}

std::map<std::string, absl::Duration> InFlight::RunningAges() const {
  std::map<std::string, absl::Duration> ages;
  const MutexLock lock(mutex_);
  for (InFlightSlot& slot : UsedSlots()) {
    if (!IsRunning(LoadActivity(slot))) continue;
    absl::Duration& age = ages[slot.JobName()];
    age = std::max(age, absl::Nanoseconds(NowNanoseconds() - LoadRunningSince(slot)));
  }
  return ages;
}

InFlight::Entry::~Entry() {
  if (slot_ == nullptr) return;
  Set(Activity::kNone);
  table_->FreeSlot(slot_);
}

void InFlight::Entry::Set(Activity activity) {
  if (slot_ == nullptr) return;
  if (IsRunning(activity)) {
    std::atomic_ref(slot_->running_since)
        .store(table_->NowNanoseconds(), std::memory_order_relaxed);
    slot_of_this_thread = slot_;
  } else if (slot_of_this_thread == slot_) {
    slot_of_this_thread = nullptr;
  }
  StoreActivity(*slot_, activity);
}

}  // namespace graphtap
