#include "http/json_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace graphtap {

JsonWriter& JsonWriter::Key(absl::string_view key) {
  String(key);
  return *this;
}

void JsonWriter::String(absl::string_view bytes) {
  writer_.String(bytes.empty() ? "" : bytes.data(), bytes.size());
}

template <typename T>
void JsonWriter::Decimal(T value) {
  if (!std::isfinite(value)) {
    const absl::string_view word = std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    writer_.RawValue(word.data(), word.size(), rapidjson::kNumberType);
    return;
  }
  std::array<char, 32> text;
  const auto format = [&](int digits) {
    return std::to_chars(text.begin(), text.end(), value, std::chars_format::general, digits).ptr;
  };
  char* end = format(6);
  T read_back = 0;
  std::from_chars(text.data(), end, read_back);
  if (read_back != value) end = format(std::numeric_limits<T>::max_digits10);
  if (std::none_of(text.data(), end, [](char byte) { return byte == '.' || byte == 'e'; }))
    end = std::copy_n(".0", 2, end);
  writer_.RawValue(text.data(), end - text.data(), rapidjson::kNumberType);
}

void JsonWriter::Number(float value) { Decimal(value); }
void JsonWriter::Number(double value) { Decimal(value); }

}  // namespace graphtap
