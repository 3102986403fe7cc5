// How served requests ended, and counts of them that can be added up across files and jobs.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include <absl/status/status.h>
#include <absl/strings/string_view.h>

#include "graphtap/reader/value.h"

namespace graphtap {

namespace proto {
class Durations;
class ReplyClass;
class RequestCounts;
}  // namespace proto

// Whose doing a request's end was. An error code does not say: a failed assertion and a body that
// is not JSON are both INVALID_ARGUMENT. Records store these numbers.
enum class Outcome : uint8_t {
  kOk,
  kNonFinite,   // It was answered, with a NaN or an infinity.
  kMalformed,   // It could not be read, or does not fit the signature.
  kModelError,  // Its step failed.
  kRefused,     // The server was overloaded, paused or stopping, or lacks the version.
  kAbandoned,   // The caller cancelled it, or the caller's own deadline passed.
};

// Returns "ok", "nonfinite" and so on, in the order of the enum.
std::span<const absl::string_view> OutcomeNames();
inline absl::string_view OutcomeName(Outcome outcome) {
  return OutcomeNames()[static_cast<size_t>(outcome)];
}

// What requests are counted and filtered by.
struct ReplyClass {
  // Takes the numbers that a record or a summary holds, and puts any that are out of range in it.
  static ReplyClass FromNumbers(std::optional<int64_t> version, int64_t http_status, int code,
                                int outcome);
  static ReplyClass FromProto(const proto::ReplyClass& message);
  void ToProto(proto::ReplyClass& message) const;

  std::strong_ordering operator<=>(const ReplyClass&) const = default;

  std::optional<int64_t> version;
  int http_status = 0;
  absl::StatusCode code = absl::StatusCode::kOk;
  Outcome outcome = Outcome::kOk;
};

// The part of a request's record that a count or a filter needs.
struct RequestOutcome : ReplyClass {
  double seconds() const { return queue_seconds + run_seconds; }

  double queue_seconds = 0;
  double run_seconds = 0;  // Zero if the request was refused before it ran.
};

// A histogram of durations, as Prometheus wants one.
struct Latencies {
  // In seconds. A duration that equals a bound is in that bound's bucket.
  static constexpr std::array kBounds = {1e-5, 2.5e-5, 1e-4,  2.5e-4, 1e-3, 2.5e-3,
                                         5e-3, 0.01,   0.025, 0.05,   0.1,  0.25,
                                         0.5,  1.0,    2.5,   10.0,   60.0};

  static Latencies FromProto(const proto::Durations& message);
  void ToProto(proto::Durations& message) const;

  void Add(double seconds) {
    ++counts[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
    sum += seconds;
  }

  void Merge(const Latencies& other) {
    for (size_t i = 0; i < counts.size(); ++i) counts[i] += other.counts[i];
    sum += other.sum;
  }

  std::array<uint64_t, kBounds.size() + 1> counts{};
  double sum = 0;
};

// Past this many versions, the lowest one's requests are counted as having none.
inline constexpr size_t kMaxCountedVersions = 32;

struct RequestCounts {
  static RequestCounts FromProto(const proto::RequestCounts& message);
  void ToProto(proto::RequestCounts& message) const;

  void Add(const RequestOutcome& request);
  void Merge(const RequestCounts& other);
  uint64_t Total() const;
  uint64_t CountOf(Outcome outcome) const;

  std::map<ReplyClass, uint64_t> replies;

  // These three leave out requests that never ran. The first is the sum of the other two.
  std::map<std::optional<int64_t>, Latencies> reply_times;  // By version.
  Latencies queue_times;
  Latencies run_times;
};

// How many records of each sort a run or a file has.
struct RecordCounts {
  void Add(const Value& value);
  void Merge(const RecordCounts& other);

  uint64_t values = 0;
  uint64_t prints = 0;
  uint64_t asserts = 0;
  uint64_t numerics = 0;
  uint64_t errors = 0;
  uint64_t dropped = 0;
  uint64_t nonfinite_scalars = 0;
  RequestCounts requests;
};

}  // namespace graphtap
