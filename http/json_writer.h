#pragma once

#include <string>

#include <absl/strings/string_view.h>
#include <rapidjson/writer.h>

namespace graphtap {

// Writes JSON in TensorFlow Serving's dialect, which has bare NaN and Infinity.
class JsonWriter {
 public:
  JsonWriter& Key(absl::string_view key);
  void String(absl::string_view bytes);
  void Bool(bool value) { writer_.Bool(value); }
  void Number(int64_t value) { writer_.Int64(value); }
  void Number(uint64_t value) { writer_.Uint64(value); }

  // Six digits if they read back exactly, and otherwise all that the type has.
  void Number(float value);
  void Number(double value);

  // `fill` writes keys and values in turn.
  void Object(const auto& fill) {
    writer_.StartObject();
    fill();
    writer_.EndObject();
  }

  // Calls `write_item` with each index up to `count`.
  void Array(int64_t count, const auto& write_item) {
    writer_.StartArray();
    for (int64_t i = 0; i < count; ++i) write_item(i);
    writer_.EndArray();
  }

  std::string Take() { return std::move(stream_.text); }

 private:
  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's stream concept.
  struct Stream {
    using Ch = char;
    void Put(char byte) { text += byte; }
    void Flush() const {}
    std::string text;
  };
  // NOLINTEND(readability-identifier-naming)

  template <typename T>
  void Decimal(T value);

  Stream stream_;
  rapidjson::Writer<Stream> writer_{stream_};
};

}  // namespace graphtap
