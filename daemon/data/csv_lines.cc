#include "daemon/data/csv_lines.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace graphtap {

CsvLines::CsvLines(ReadableFile* file, char separator, FilePosition start, bool may_grow)
    : file_(*file), may_grow_(may_grow), row_(separator), parsed_(start), end_(start) {}

// Returns the next line with its LF, CRLF or CR, which is empty if there is no further whole line.
absl::StatusOr<absl::string_view> CsvLines::TakeLine() {
  constexpr size_t kReadBytes = 64 * kKiB;
  while (true) {
    const absl::string_view rest = absl::string_view(buffer_).substr(used_);
    const char* const stop =
        std::ranges::find_if(rest, [](char byte) { return byte == '\n' || byte == '\r'; });
    size_t size = stop - rest.begin();
    const bool is_whole = size + 1 < rest.size() || (size < rest.size() && *stop == '\n');
    if (is_whole || is_at_end_ || size > kMaxCsvRowBytes) {
      if (!is_whole && is_at_end_ && may_grow_) return "";
      size = std::min(rest.size(), size + (rest.substr(size, 2) == "\r\n" ? 2 : 1));
      used_ += size;
      return rest.substr(0, size);
    }
    buffer_.erase(0, std::exchange(used_, 0));
    const size_t kept = buffer_.size();
    buffer_.resize(kept + kReadBytes);
    ASSIGN_OR_RETURN(const size_t count,
                     file_.Read(parsed_.offset + kept, {&buffer_[kept], kReadBytes}));
    buffer_.resize(kept + count);
    is_at_end_ = count < kReadBytes;
  }
}

absl::StatusOr<bool> CsvLines::Next() {
  do {
    row_.Clear();
    first_line_ = parsed_.line + 1;
    int64_t quotes = 0;
    for (bool is_whole = false; !is_whole;) {
      ASSIGN_OR_RETURN(const absl::string_view line, TakeLine());
      if (line.empty() && (may_grow_ || parsed_.offset == end_.offset)) return false;
      if (line.empty())
        return InvalidArgument(first_line_, ": a quote opens here and never closes");
      // Files that were joined have a byte order mark where each began.
      const bool has_mark = parsed_.offset == end_.offset && absl::StartsWith(line, kByteOrderMark);
      parsed_ = {parsed_.offset + line.size(), parsed_.line + 1};
      if (parsed_.offset - end_.offset > kMaxCsvRowBytes) {
        return InvalidArgument(first_line_, ": the row is over ", FormatBytes(kMaxCsvRowBytes),
                               "; is a quote left open?");
      }
      quotes += std::ranges::count(line, '"');
      is_whole = row_.AddLine(line.substr(has_mark ? kByteOrderMark.size() : 0));
    }
    // A stray quote swallows rows, up to the next cell that has quotes.
    if (parsed_.line > first_line_ && quotes % 2 != 0)
      return InvalidArgument(first_line_, ": a quote opens here and never closes");
    end_ = parsed_;
  } while (std::ranges::all_of(cells(), &std::string::empty));
  return true;
}

}  // namespace graphtap
