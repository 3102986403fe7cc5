#include "graphtap/reader/request_counts.h"

#include <cmath>

#include "graphtap/proto/counts.pb.h"
#include "graphtap/reader/contents.h"

namespace graphtap {
namespace {

// Each version is several series in Prometheus, and a job may get a new one every few minutes.
void ForgetLowestVersions(RequestCounts& counts) {
  auto& times = counts.reply_times;
  while (times.size() - times.count(std::nullopt) > kMaxCountedVersions) {
    const auto lowest = times.extract(times.upper_bound(std::nullopt));
    times[std::nullopt].Merge(lowest.mapped());
    std::map<ReplyClass, uint64_t> replies;
    for (const auto& [reply, count] : counts.replies) {
      ReplyClass kept = reply;
      if (kept.version == lowest.key()) kept.version.reset();
      replies[kept] += count;
    }
    counts.replies = std::move(replies);
  }
}

}  // namespace

std::span<const absl::string_view> OutcomeNames() {
  static constexpr std::array<absl::string_view, 6> kNames = {
      "ok", "nonfinite", "malformed", "model_error", "refused", "abandoned"};
  return kNames;
}

ReplyClass ReplyClass::FromNumbers(std::optional<int64_t> version, int64_t http_status, int code,
                                   int outcome) {
  constexpr int64_t kMaxHttpStatus = 999;
  const bool is_code = code >= 0 && code <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  const bool is_outcome = outcome >= 0 && outcome < std::ssize(OutcomeNames());
  return {version, static_cast<int>(std::clamp<int64_t>(http_status, 0, kMaxHttpStatus)),
          is_code ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown,
          is_outcome ? static_cast<Outcome>(outcome) : Outcome::kOk};
}

ReplyClass ReplyClass::FromProto(const proto::ReplyClass& message) {
  return FromNumbers(message.has_version() ? std::optional(message.version()) : std::nullopt,
                     message.http_status(), message.code(), message.outcome());
}

void ReplyClass::ToProto(proto::ReplyClass& message) const {
  if (version) message.set_version(*version);
  message.set_http_status(http_status);
  message.set_code(static_cast<int>(code));
  message.set_outcome(static_cast<int>(outcome));
}

Latencies Latencies::FromProto(const proto::Durations& message) {
  Latencies times{.sum = message.sum()};
  std::copy_n(message.counts().begin(),
              std::min<size_t>(message.counts_size(), times.counts.size()), times.counts.begin());
  return times;
}

void Latencies::ToProto(proto::Durations& message) const {
  if (counts == Latencies().counts) return;
  message.mutable_counts()->Add(counts.begin(), counts.end());
  message.set_sum(sum);
}

RequestCounts RequestCounts::FromProto(const proto::RequestCounts& message) {
  RequestCounts counts{.queue_times = Latencies::FromProto(message.queue_times()),
                       .run_times = Latencies::FromProto(message.run_times())};
  for (const auto& entry : message.replies())
    counts.replies[ReplyClass::FromProto(entry.of())] += entry.count();
  for (const auto& entry : message.reply_times()) {
    counts.reply_times[entry.has_version() ? std::optional(entry.version()) : std::nullopt] =
        Latencies::FromProto(entry.times());
  }
  return counts;
}

void RequestCounts::ToProto(proto::RequestCounts& message) const {
  for (const auto& [reply, count] : replies) {
    proto::RequestCounts::Replies& entry = *message.add_replies();
    reply.ToProto(*entry.mutable_of());
    entry.set_count(count);
  }
  for (const auto& [version, times] : reply_times) {
    proto::RequestCounts::Times& entry = *message.add_reply_times();
    if (version) entry.set_version(*version);
    times.ToProto(*entry.mutable_times());
  }
  queue_times.ToProto(*message.mutable_queue_times());
  run_times.ToProto(*message.mutable_run_times());
}

void RequestCounts::Add(const RequestOutcome& request) {
  ++replies[request];
  Latencies& times = reply_times[request.version];
  if (request.run_seconds != 0) {
    times.Add(request.seconds());
    queue_times.Add(request.queue_seconds);
    run_times.Add(request.run_seconds);
  }
  if (reply_times.size() > kMaxCountedVersions) ForgetLowestVersions(*this);
}

void RequestCounts::Merge(const RequestCounts& other) {
  for (const auto& [reply, count] : other.replies) replies[reply] += count;
  for (const auto& [version, times] : other.reply_times) reply_times[version].Merge(times);
  queue_times.Merge(other.queue_times);
  run_times.Merge(other.run_times);
  ForgetLowestVersions(*this);
}

uint64_t RequestCounts::Total() const {
  uint64_t total = 0;
  for (const auto& [reply, count] : replies) total += count;
  return total;
}

uint64_t RequestCounts::CountOf(Outcome outcome) const {
  uint64_t total = 0;
  for (const auto& [reply, count] : replies) total += reply.outcome == outcome ? count : 0;
  return total;
}

void RecordCounts::Add(const Value& value) {
  ++values;
  if (value.kind == Kind::kScalar && !std::isfinite(value.scalar)) ++nonfinite_scalars;
  if (value.encoding != Value::Encoding::kTypedRecord) return;
  if (value.kind == Kind::kPrint) ++prints;
  if (value.kind == Kind::kAssert) ++asserts;
  if (value.kind == Kind::kNumerics) ++numerics;
  if (value.kind == Kind::kOther && value.tag == "error") ++errors;
  dropped += value.dropped;
  if (value.kind == Kind::kRequest)
    requests.Add(DecodeRequestOutcome(value).value_or(RequestOutcome()));
}

void RecordCounts::Merge(const RecordCounts& other) {
  values += other.values;
  prints += other.prints;
  asserts += other.asserts;
  numerics += other.numerics;
  errors += other.errors;
  dropped += other.dropped;
  nonfinite_scalars += other.nonfinite_scalars;
  requests.Merge(other.requests);
}

}  // namespace graphtap
