// Reads protobuf's wire format in place, for hot paths that need a few fields of a message and
// must not copy the rest.
#pragma once

#include <cstdint>
#include <cstring>
#include <exception>

#include <absl/strings/string_view.h>

namespace graphtap {

// Everything in this file throws this if its bytes are malformed. With an exception, the loops that
// read millions of fields a second need not test each result.
struct MalformedMessage final : std::exception {};

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

// A field starts with a key, which holds its number and its type. These are case labels for
// WireReader::key(). A field of the wrong type matches none, and is skipped as protobuf would skip
// it.
constexpr uint32_t FieldKey(int number, WireType type) {
  return static_cast<uint32_t>(number) << 3 | static_cast<uint32_t>(type);
}
constexpr uint32_t VarintField(int number) { return FieldKey(number, WireType::kVarint); }
constexpr uint32_t Fixed32Field(int number) { return FieldKey(number, WireType::kFixed32); }
constexpr uint32_t Fixed64Field(int number) { return FieldKey(number, WireType::kFixed64); }
constexpr uint32_t BytesField(int number) { return FieldKey(number, WireType::kBytes); }

// Removes a varint from the front of `bytes`, and returns it.
inline uint64_t TakeVarint(absl::string_view& bytes) {
  const char* at = bytes.data();
  const char* const end = at + bytes.size();
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && at != end; shift += 7) {
    const auto byte = static_cast<uint8_t>(*at++);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) [[likely]] {
      bytes.remove_prefix(at - bytes.data());
      return value;
    }
  }
  throw MalformedMessage();
}

// After each successful Next(), call Skip() or the one getter that suits the field's type.
class WireReader {
 public:
  // `message` must outlive the reader, and the views that it returns.
  explicit WireReader(absl::string_view message) : rest_(message) {}

  // Moves to the next field. Returns false at the end of the message.
  bool Next() {
    if (rest_.empty()) return false;
    key_ = static_cast<uint32_t>(TakeVarint(rest_));
    if (number() == 0) throw MalformedMessage();
    return true;
  }

  // Moves to the next field that has this key.
  bool Next(uint32_t key) {
    for (; Next(); Skip()) {
      if (key_ == key) return true;
    }
    return false;
  }

  uint32_t key() const { return key_; }
  absl::string_view rest() const { return rest_; }  // What has not been read yet.
  int number() const { return static_cast<int>(key_ >> 3); }

  template <typename T>
  T GetVarint() {
    return static_cast<T>(TakeVarint(rest_));
  }

  // Returns a sint32, which keeps its sign in the lowest bit.
  int32_t GetZigZag() {
    const auto bits = GetVarint<uint32_t>();
    return static_cast<int32_t>((bits >> 1) ^ -(bits & 1));
  }

  template <typename T>
  T GetFixed() {
    T value;
    std::memcpy(&value, Take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  absl::string_view GetBytes() { return Take(TakeVarint(rest_)); }

  void Skip() {
    switch (static_cast<WireType>(key_ & 7)) {
      case WireType::kVarint:
        TakeVarint(rest_);
        return;
      case WireType::kFixed64:
        Take(sizeof(uint64_t));
        return;
      case WireType::kBytes:
        GetBytes();
        return;
      case WireType::kFixed32:
        Take(sizeof(uint32_t));
        return;
    }
    throw MalformedMessage();  // None of our formats has groups, and no other type exists.
  }

 private:
  absl::string_view Take(uint64_t size) {
    if (size > rest_.size()) throw MalformedMessage();
    const absl::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  absl::string_view rest_;
  uint32_t key_ = 0;
};

// Returns the first length-delimited field with that number, or "" if there is none.
inline absl::string_view FindBytes(absl::string_view message, int number) {
  WireReader reader(message);
  return reader.Next(BytesField(number)) ? reader.GetBytes() : "";
}

// Parses the whole of a message with protobuf, and returns false if it is malformed.
inline bool ParseMessage(absl::string_view bytes, auto& message) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace graphtap
