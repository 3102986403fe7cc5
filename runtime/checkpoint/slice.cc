#include "runtime/checkpoint/slice.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "base/status.h"

namespace graphtap {
namespace {

// These three write TensorFlow's "ordered code", in which keys sort as their parts do.

void AppendOrderedByte(size_t value, std::string& key) {
  key += static_cast<char>(value != 0);  // How many bytes follow.
  if (value != 0) key += static_cast<char>(value);
}

void AppendOrderedText(absl::string_view text, std::string& key) {
  for (const char byte : text) {
    key += byte;
    if (byte == '\0' || byte == '\xff') key += static_cast<char>(~byte);
  }
  key.append("\0\1", 2);
}

// Appends an integer as big-endian, in as few bytes as will do, with one leading bit flipped for
// each of them.
void AppendOrderedInteger(int64_t value, std::string& key) {
  const auto magnitude = static_cast<uint64_t>(value < 0 ? ~value : value);
  const int bytes = static_cast<int>(std::bit_width(magnitude)) / 7 + 1;
  const __int128_t code = value ^ (((__int128_t{1} << bytes) - 1) << (7 * bytes));
  for (int i = bytes - 1; i >= 0; --i) key += static_cast<char>(code >> (8 * i));
}

}  // namespace

Slice Slice::AllOf(const Shape& shape) {
  return {shape, Shape(shape.size(), 0), Shape(shape.size(), kWhole)};
}

absl::StatusOr<Slice> Slice::Parse(absl::string_view text) {
  std::vector<absl::string_view> words = absl::StrSplit(text, ' ');
  if (words.size() < 2) {
    return InvalidArgument("Need least two elements in shape_and_slice specification: ", text);
  }
  Slice slice;
  bool is_sound = true;
  for (const absl::string_view extent : absl::StrSplit(words.back(), ':', absl::SkipEmpty())) {
    int64_t& start = slice.starts.emplace_back(0);
    int64_t& length = slice.lengths.emplace_back(kWhole);
    if (extent == "-") continue;
    const std::vector<absl::string_view> numbers = absl::StrSplit(extent, ',');
    is_sound &= numbers.size() == 2 && absl::SimpleAtoi(numbers[0], &start) &&
                absl::SimpleAtoi(numbers[1], &length) && length > 0;
  }
  words.pop_back();
  for (const absl::string_view size : words) {
    is_sound &= absl::SimpleAtoi(size, &slice.variable_shape.emplace_back());
  }
  if (!is_sound) return InvalidArgument("cannot read the shape_and_slice '", text, "'");
  RETURN_IF_ERROR(slice.Check());
  return slice;
}

absl::Status Slice::Check() const {
  RETURN_IF_ERROR(CountElements(variable_shape).status());
  bool fits = starts.size() == variable_shape.size();
  for (size_t i = 0; fits && i < starts.size(); ++i) {
    fits = lengths[i] == kWhole
               ? starts[i] == 0
               : starts[i] >= 0 && lengths[i] >= 0 && lengths[i] <= variable_shape[i] - starts[i];
  }
  if (fits) return absl::OkStatus();
  return InvalidArgument("a slice of ", ShapeText(lengths), " at ", ShapeText(starts),
                         " does not fit in ", ShapeText(variable_shape));
}

Shape Slice::shape() const {
  Shape sizes = lengths;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == kWhole) sizes[i] = variable_shape[i];
  }
  return sizes;
}

Slice Slice::Overlap(const Slice& other) const {
  const Shape ours = shape();
  const Shape theirs = other.shape();
  Slice overlap = *this;
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t end = std::min(starts[i] + ours[i], other.starts[i] + theirs[i]);
    overlap.starts[i] = std::max(starts[i], other.starts[i]);
    overlap.lengths[i] = std::max<int64_t>(end - overlap.starts[i], 0);
  }
  return overlap;
}

std::string Slice::Key(absl::string_view name) const {
  std::string key;
  AppendOrderedByte(0, key);
  AppendOrderedText(name, key);
  AppendOrderedByte(starts.size(), key);
  for (size_t i = 0; i < starts.size(); ++i) {
    AppendOrderedInteger(starts[i], key);
    AppendOrderedInteger(lengths[i], key);
  }
  return key;
}

}  // namespace graphtap
