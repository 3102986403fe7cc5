#include "present/text_line.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "base/local_time.h"
#include "base/text.h"
#include "present/describe.h"

namespace graphtap {
namespace {

constexpr size_t kMaxColumnWidth = 40;  // One long name should not push every line aside.
constexpr size_t kStepColumn = 1;
constexpr absl::string_view kDim = "2";
constexpr absl::string_view kRed = "1;31";

absl::string_view ColorOf(const Value& value) {
  if (IsFailure(value) || value.stream == "log(error)") return kRed;
  if (value.stream == "log(warning)") return "33";
  return value.kind == Kind::kPrint ? "32" : "36";
}

// Keras's names run to hundreds of characters, and their last parts say the most.
std::string Shorten(absl::string_view node) {
  constexpr size_t kMaxWholeBytes = 60;
  constexpr absl::string_view kDots = "...";
  if (node.size() <= kMaxWholeBytes) return std::string(node);
  const size_t slash = node.find('/', node.size() + kDots.size() - kMaxColumnWidth);
  return slash == absl::string_view::npos ? std::string(node)
                                          : absl::StrCat(kDots, node.substr(slash));
}

}  // namespace

size_t DisplayWidth(absl::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

TextLines::Cells TextLines::MakeCells(const Batch& batch, const Value& value) {
  const std::string node = is_terminal_ ? Shorten(value.node) : std::string(value.node);
  Cells cells = {batch.run == "." ? "" : EscapeControls(batch.run), absl::StrCat(value.step),
                 std::string(KindName(value.kind)),
                 EscapeControls(node.empty() ? value.tag : node)};
  for (size_t i = 0; i < kColumns; ++i) {
    widths_[i] = std::max(widths_[i], std::min(DisplayWidth(cells[i]), kMaxColumnWidth));
  }
  return cells;
}

void TextLines::Measure(const Batch& batch) {
  constexpr size_t kMaxMeasured = 200;
  for (size_t i = 0; i < std::min(batch.values.size(), kMaxMeasured); ++i)
    MakeCells(batch, batch.values[i]);
}

void TextLines::Append(const Batch& batch, const Value& value, std::string& out) {
  const Cells cells = MakeCells(batch, value);
  const absl::string_view color = ColorOf(value);
  const std::array<absl::string_view, kColumns> colors = {"35", kDim, color, "1"};
  // Half a microsecond undoes the rounding of a double, before the digits are cut off.
  const absl::Time time =
      absl::UnixEpoch() + absl::Seconds(value.wall_time) + absl::Nanoseconds(500);
  const std::string stamp =
      absl::FormatTime("%Y-%m-%d %H:%M:%E3S", time + LocalOffset(time), absl::UTCTimeZone());
  Paint(kDim, stamp, out);
  size_t indent = stamp.size() + 2;
  for (size_t i = 0; i < kColumns; ++i) {
    if (widths_[i] == 0) continue;
    const size_t padding = widths_[i] - std::min(widths_[i], DisplayWidth(cells[i]));
    out.append(2 + (i == kStepColumn ? padding : 0), ' ');
    Paint(colors[i], cells[i], out);
    out.append(i == kStepColumn ? 0 : padding, ' ');
    indent += 2 + widths_[i];
  }
  // Further lines are indented, so that recorded text cannot pass for a line of its own.
  const std::string text = EscapeControls(Describe(value), "\n");
  size_t margin = 2;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    out.append(margin, ' ');
    margin = indent;
    Paint(color == kRed ? kRed : "", line, out);
    out += '\n';
  }
  for (const std::string& line : DescribeOrigin(value)) {
    out.append(stamp.size() + 2, ' ');
    Paint(kDim, EscapeControls(line), out);
    out += '\n';
  }
}

void TextLines::Paint(absl::string_view color, absl::string_view text, std::string& out) const {
  if (has_color_ && !color.empty()) {
    absl::StrAppend(&out, "\x1b[", color, "m", text, "\x1b[0m");
  } else {
    absl::StrAppend(&out, text);
  }
}

}  // namespace graphtap
