#pragma once

#include <bit>
#include <cstring>

#include <absl/strings/string_view.h>

namespace graphtap {

// Returns the number at an offset of a file, which must be long enough.
template <typename T>
T LittleEndianAt(absl::string_view file, size_t offset) {
  static_assert(std::endian::native == std::endian::little);
  T value;
  std::memcpy(&value, file.data() + offset, sizeof(T));
  return value;
}

}  // namespace graphtap
