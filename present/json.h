#pragma once

#include <concepts>
#include <string>

#include <absl/strings/string_view.h>
#include <rapidjson/writer.h>

#include "base/text.h"
#include "present/numbers.h"

namespace graphtap {

// Appends JSON to a string. The output is strict unless Bytes() or Raw() make it otherwise: text is
// valid UTF-8, and NaN and the infinities are strings.
class Json {
 public:
  // `out` must outlive the writer.
  explicit Json(std::string* out) : stream_{out}, writer_(stream_) {}

  Json& Key(absl::string_view key) { return String(key); }

  // Puts U+FFFD in place of bytes that are not UTF-8.
  Json& String(absl::string_view text) {
    return IsValidUtf8(text) ? Bytes(text) : Bytes(ToValidUtf8(text));
  }

  // Writes a string or a key, and keeps any bytes that are not UTF-8, as TensorFlow Serving does.
  Json& Bytes(absl::string_view bytes) {
    writer_.String(bytes.empty() ? "" : bytes.data(), bytes.size());
    return *this;
  }

  template <std::integral T>
  void Number(T number) {
    if constexpr (std::is_signed_v<T>) {
      writer_.Int64(number);
    } else {
      writer_.Uint64(number);
    }
  }

  void Number(graphtap::Number number) {
    if (std::isfinite(number.nearest)) {
      AppendNumber(number, StartRawValue());
    } else {
      Bytes(FormatNumber(number));
    }
  }

  // Writes a value that the caller has formatted, such as a number in another dialect.
  void Raw(absl::string_view text) { StartRawValue().append(text.data(), text.size()); }

  void Bool(bool value) { writer_.Bool(value); }
  void Null() { writer_.Null(); }

  // Writes an object. `fill` writes its keys and values in turn.
  void Object(const auto& fill) {
    writer_.StartObject();
    fill();
    writer_.EndObject();
  }

  // Writes an array. `fill` writes its items.
  void Array(const auto& fill) {
    writer_.StartArray();
    fill();
    writer_.EndArray();
  }

  // Writes an array of whatever `write_item` writes for each of `items`.
  void Array(const auto& items, const auto& write_item) {
    Array([&] {
      for (const auto& item : items) write_item(item);
    });
  }

 private:
  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's stream concept.
  struct Stream {
    using Ch = char;
    void Put(char byte) const { *out += byte; }
    void Flush() const {}
    std::string* out;
  };
  // NOLINTEND(readability-identifier-naming)

  // Writes the comma or colon before a value, and returns the string to append the value to. That
  // is quicker than RapidJSON's own copy, which goes byte by byte.
  std::string& StartRawValue() {
    writer_.RawValue("", 0, rapidjson::kNumberType);
    return *stream_.out;
  }

  Stream stream_;
  rapidjson::Writer<Stream> writer_;
};

}  // namespace graphtap
