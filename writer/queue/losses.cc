#include "writer/queue/losses.h"

#include <utility>

#include <absl/strings/str_cat.h>

namespace graphtap {
namespace {

// How long the rate limit's drops are held back. The manual promises a report within a second.
constexpr absl::Duration kReportInterval = absl::Milliseconds(750);

}  // namespace

void Loss::Add(uint64_t count, absl::Time now) {
  if (records == 0) first = now;
  last = now;
  records += count;
}

std::string Loss::Describe() const {
  const auto format = [](absl::Time time) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
  };
  return absl::StrCat("dropped ", records, " record(s) from ", format(first), " to ", format(last),
                      ": ", cause);
}

Losses::Losses(const WriterOptions* options)
    : options_(*options),
      earlier_loss_{.cause = "the last writer ended before it could record them",
                    .records = options->earlier_loss.count,
                    .first = options->earlier_loss.first,
                    .last = options->earlier_loss.last},
      dropped_(earlier_loss_.records),
      unwritten_(options->earlier_loss) {}

void Losses::NoteWritten(FrameCounts counts) {
  dequeued_ += counts.records;
  reported_ += counts.reported_drops;
}

void Losses::NoteAbandoned(FrameCounts counts, absl::string_view cause) {
  if (counts.records + counts.reported_drops == 0) return;
  dequeued_ += counts.records;
  dropped_ += counts.records;
  write_loss_.Add(counts.records + counts.reported_drops, options_.clock->Now());
  write_loss_.cause = std::string(cause);
}

void Losses::NoteDropped(absl::string_view cause) {
  ++dropped_;
  write_loss_.Add(1, options_.clock->Now());
  write_loss_.cause.assign(cause.data(), cause.size());
}

void Losses::NoteOverRate(absl::string_view node) {
  ++dropped_;
  if (rate_losses_.empty()) rate_losses_due_at_ = options_.clock->Elapsed() + kReportInterval;
  auto entry = rate_losses_.find(node);
  if (entry == rate_losses_.end()) {
    const Loss loss{std::string(node), absl::StrCat("over max_prints_per_second (",
                                                    options_.max_prints_per_second, ")")};
    entry = rate_losses_.emplace(node, loss).first;
  }
  entry->second.Add(1, options_.clock->Now());
}

absl::Duration Losses::TimeUntilDue() const {
  if (earlier_loss_.records + write_loss_.records > 0) return absl::ZeroDuration();
  if (rate_losses_.empty()) return absl::InfiniteDuration();
  return rate_losses_due_at_ - options_.clock->Elapsed();
}

std::vector<Loss> Losses::TakeDue() {
  const bool are_rate_losses_due =
      !rate_losses_.empty() && options_.clock->Elapsed() >= rate_losses_due_at_;
  return are_rate_losses_due ? TakeAll() : TakeAllButRateLosses();
}

std::vector<Loss> Losses::TakeAll() {
  std::vector<Loss> losses = TakeAllButRateLosses();
  for (auto& [node, loss] : rate_losses_) losses.push_back(std::move(loss));
  rate_losses_.clear();
  return losses;
}

std::vector<Loss> Losses::TakeAllButRateLosses() {
  std::vector<Loss> losses;
  for (Loss* const loss : {&earlier_loss_, &write_loss_}) {
    if (loss->records > 0) losses.push_back(std::exchange(*loss, {}));
  }
  return losses;
}

void Losses::PublishChange(uint64_t last_sequence) {
  const uint64_t count = CountUnwritten();
  if (count > unwritten_.count) unwritten_.last = options_.clock->Now();
  if (unwritten_.count == 0) unwritten_.first = unwritten_.last;
  unwritten_.count = count;
  unwritten_.last_sequence = last_sequence;
  if (options_.on_unwritten) options_.on_unwritten(unwritten_);
}

}  // namespace graphtap
