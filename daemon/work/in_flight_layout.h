// The bytes of the in-flight table, which the next daemon reads: a header, and then slots.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "graphtap/writer/options.h"

namespace graphtap {

// What a slot describes. The numbers are stored.
enum class Activity : uint8_t {
  kNone = 0,
  kLoading = 1,
  kStep = 2,
  kWaitingRequest = 3,
  kRunningRequest = 4,
  kCrashCount = 5,  // Not work: the job was to blame for the last unclean exits.
  kUnwritten = 6,   // Not work: the job has records that are not in its files.
};

// Whether a thread is busy with the activity, and so could crash or hang in it.
inline bool IsRunning(Activity activity) {
  return activity == Activity::kLoading || activity == Activity::kStep ||
         activity == Activity::kRunningRequest;
}

struct InFlightHeader {
  static constexpr uint64_t kMagic = 0x32'74'68'67'69'6c'66'67;  // "gflight2"

  uint64_t magic;
  int64_t heartbeat_at;  // Nanoseconds on Clock::Elapsed().
  int64_t signal;
  uint64_t slot_count;  // Slots past this many have never been used.
  uint64_t has_exited_cleanly;
};

struct InFlightSlot {
  static constexpr size_t kMaxIdBytes = 128;

  std::string JobName() const { return {job.data(), job_size}; }
  UnwrittenRecords Unwritten() const {
    return {unwritten, last_sequence, absl::FromUnixMicros(first_unwritten_at),
            absl::FromUnixMicros(last_unwritten_at)};
  }

  int64_t running_since;  // Nanoseconds on Clock::Elapsed().

  // The fields of UnwrittenRecords, with its times as microseconds since 1970.
  uint64_t unwritten;
  uint64_t last_sequence;
  int64_t first_unwritten_at;
  int64_t last_unwritten_at;

  int32_t crash_count;
  Activity activity;  // This is stored last, so that no slot is ever seen half filled in.
  uint8_t has_crashed;
  uint8_t job_size;
  uint8_t id_size;
  std::array<char, 256> job;
  std::array<char, kMaxIdBytes> id;
};

}  // namespace graphtap
