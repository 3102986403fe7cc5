#pragma once

#include <optional>

#include "dashboard/live_log.h"

namespace graphtap {

inline constexpr int64_t kMaxEventsInAPage = 10'000;

// Where a value stands among all of a log's. It owes nothing to the server that made it.
struct EventPlace {
  static EventPlace Of(const std::string& file, const Value& value);
  static absl::StatusOr<EventPlace> Parse(absl::string_view cursor);
  std::string ToCursor() const;

  auto operator<=>(const EventPlace&) const = default;

  int64_t micros = 0;
  std::string file;
  uint64_t offset = 0;
  uint64_t within = 0;  // The record.
};

struct EventQuery {
  Filter filter;
  bool only_failures = false;
  bool is_newest_first = false;
  std::optional<EventPlace> after;  // In that order.
  size_t limit = 100;
};

struct EventPage {
  std::vector<Batch> events;       // One value in each.
  std::optional<EventPlace> next;  // Nothing at the end.
};

// A page is short, or even empty, if it has taken a few seconds or 16 MiB. Only `next` says whether
// there is more.
absl::StatusOr<EventPage> QueryEvents(LiveLog& log, const EventQuery& query);

// A pattern for Filter that matches nothing but `name`.
std::string EscapePattern(absl::string_view name);

}  // namespace graphtap
