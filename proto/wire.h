// Hot paths read the wire format directly, with protozero.
#pragma once

#include <absl/strings/string_view.h>
#include <protozero/pbf_reader.hpp>

namespace graphtap {

using WireReader = protozero::pbf_reader;

// Case labels for WireReader::tag_and_type(). A field of the wrong type matches none, and is
// skipped as protobuf would skip it.
constexpr uint32_t VarintField(int number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}
constexpr uint32_t Fixed32Field(int number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed32);
}
constexpr uint32_t Fixed64Field(int number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed64);
}
constexpr uint32_t BytesField(int number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}

inline WireReader ReadWire(absl::string_view message) { return {message.data(), message.size()}; }

inline absl::string_view GetBytes(WireReader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

// Returns the first length-delimited field with that number, or "" if there is none. Like
// WireReader, it throws if the message is malformed.
inline absl::string_view FindBytes(absl::string_view message, int number) {
  WireReader reader = ReadWire(message);
  return reader.next(number, protozero::pbf_wire_type::length_delimited) ? GetBytes(reader) : "";
}

inline bool ParseMessage(absl::string_view bytes, auto& message) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace graphtap
