#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <absl/strings/string_view.h>

namespace graphtap {

// The format version that a segment's header event states.
inline constexpr uint32_t kSegmentFormatVersion = 1;

// The name of a segment that graphtap wrote. Within a run neither part ever decreases, so names
// sort in the order of writing.
struct SegmentName {
  int64_t unix_seconds = 0;
  int64_t index = 0;  // Counts the run's segments from 1.

  static std::optional<SegmentName> Parse(absl::string_view name);
  std::string ToString() const;

  // The name that a writer uses in a run whose lock it does not hold. Parse() refuses it.
  std::string ToGuestString(absl::string_view guest) const;

  // These two use the name of the segment's archive, which TensorBoard ignores.
  static std::optional<SegmentName> ParseArchive(absl::string_view name);
  std::string ToArchiveString() const;

  // These two use the name of the segment's summary, which TensorBoard also ignores.
  static std::optional<SegmentName> ParseSummary(absl::string_view name);
  std::string ToSummaryString() const;
};

// A summary is written under its own name with this at the end, and then renamed.
inline constexpr absl::string_view kSummaryDraftSuffix = ".tmp";

// Returns the path of a segment's summary, or nothing if `path` does not name a segment.
std::optional<std::string> SummaryPathOf(const std::string& path);

// Whether TensorBoard would read a file of this name, whoever wrote it.
bool IsEventFileName(absl::string_view name);

}  // namespace graphtap
