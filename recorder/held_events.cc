#include "recorder/held_events.h"

#include "base/units.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

constexpr size_t kMaxHeldBytes = 16 * kMiB;

}  // namespace

bool HeldEvents::has_overflowed() const { return bytes_ > kMaxHeldBytes; }

bool HeldEvents::HasRoom(size_t text_bytes) {
  constexpr size_t kBytesOfAnEmptyEvent = 256;
  bytes_ += kBytesOfAnEmptyEvent + text_bytes;
  return !has_overflowed();
}

void HeldEvents::Replay(Listener& listener) const {
  for (const auto& replay : events_) replay(listener);
  if (has_overflowed())
    listener.OnPrint({"", "log(warning)",
                      "more was said than the " + FormatBytes(kMaxHeldBytes) + " that can be held",
                      "\n"});
}

void HeldEvents::Discard() {
  for (const auto& [prints_left, count] : limited_prints_) *prints_left += count;
  *this = {};
}

void HeldEvents::OnPrint(const PrintEvent& print) {
  if (print.prints_left != nullptr) ++limited_prints_[print.prints_left];
  if (!HasRoom(print.text.size())) return;
  events_.emplace_back([node = std::string(print.node), stream = std::string(print.stream),
                        text = std::string(print.text), end = std::string(print.end)](
                           Listener& listener) { listener.OnPrint({node, stream, text, end}); });
}

// A failure is kept whatever the limit, since it ends the step and so there is only one.
void HeldEvents::OnFailure(const FailureEvent& failure) {
  events_.emplace_back(
      [kind = failure.kind, node = std::string(failure.node), text = std::string(failure.text),
       site = std::string(failure.site),
       data = std::vector(failure.data.begin(), failure.data.end())](Listener& listener) {
        listener.OnFailure({kind, node, text, data, site});
      });
}

void HeldEvents::OnSummary(const SummaryEvent& summary) {
  if (!HasRoom(summary.summary.size())) return;
  events_.emplace_back([node = std::string(summary.node), step = summary.step,
                        bytes = std::string(summary.summary)](Listener& listener) {
    listener.OnSummary({node, step, bytes});
  });
}

void HeldEvents::OnTap(const TapEvent& tap) {
  has_failed_check_ |= !tap.breach.empty();
  if (!HasRoom(tap.value.has_value() ? SizeInBytes(tap.value) : 0)) return;
  events_.emplace_back([tap, tag = std::string(tap.tag), node = std::string(tap.node),
                        breach = std::string(tap.breach)](Listener& listener) {
    listener.OnTap({tag, node, tap.as, tap.is_due, tap.is_too_large, tap.statistics, tap.value,
                    breach, tap.range, tap.fails_step});
  });
}

}  // namespace graphtap
