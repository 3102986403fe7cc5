#include "writer/losses.h"

#include <absl/strings/str_cat.h>

namespace graphtap {
namespace {

// How long the rate limit's drops gather. It leaves slack for the second that is promised.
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
      earlier_{.cause = "the last writer ended before it could record them",
               .records = options->earlier_loss.count,
               .first = options->earlier_loss.first,
               .last = options->earlier_loss.last},
      dropped_(earlier_.records),
      unwritten_(options->earlier_loss) {}

void Losses::NoteLapse() { lapsed_ = queued_; }

void Losses::NoteWritten(Share share) {
  dequeued_ += share.records;
  told_ += share.told;
}

void Losses::NoteAbandoned(Share share, absl::string_view cause) {
  if (share.records + share.told == 0) return;
  dequeued_ += share.records;
  dropped_ += share.records;
  of_disk_.Add(share.records + share.told, options_.clock->Now());
  of_disk_.cause = std::string(cause);
}

void Losses::NoteDropped(absl::string_view cause) {
  ++dropped_;
  of_disk_.Add(1, options_.clock->Now());
  of_disk_.cause.assign(cause.data(), cause.size());
}

void Losses::NoteOverRate(absl::string_view node) {
  ++dropped_;
  if (of_nodes_.empty()) nodes_due_at_ = options_.clock->Elapsed() + kReportInterval;
  auto entry = of_nodes_.find(node);
  if (entry == of_nodes_.end()) {
    const Loss loss{std::string(node), absl::StrCat("over max_prints_per_second (",
                                                    options_.max_prints_per_second, ")")};
    entry = of_nodes_.emplace(node, loss).first;
  }
  entry->second.Add(1, options_.clock->Now());
}

absl::Duration Losses::TimeLeft() const {
  if (earlier_.records + of_disk_.records > 0) return absl::ZeroDuration();
  return of_nodes_.empty() ? absl::InfiniteDuration() : nodes_due_at_ - options_.clock->Elapsed();
}

std::vector<Loss> Losses::TakeDue(bool is_last) {
  std::vector<Loss> due;
  for (Loss* const loss : {&earlier_, &of_disk_}) {
    if (loss->records > 0) due.push_back(std::exchange(*loss, {}));
  }
  if (is_last || TimeLeft() <= absl::ZeroDuration()) {
    for (auto& [node, loss] : std::exchange(of_nodes_, {})) due.push_back(std::move(loss));
  }
  return due;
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
