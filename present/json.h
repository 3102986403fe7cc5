#pragma once

#include <string>

#include <absl/strings/string_view.h>
#include <rapidjson/writer.h>

#include "base/text.h"
#include "present/numbers.h"

namespace graphtap {

// Appends strict JSON to a string: text is valid UTF-8, and NaN and the infinities are strings.
class Json {
 public:
  explicit Json(std::string* out) : stream_{out}, writer_(stream_) {}

  Json& Key(absl::string_view key) { return String(key); }

  Json& String(absl::string_view text) {
    if (!IsValidUtf8(text)) return String(ToValidUtf8(text));
    writer_.String(text.empty() ? "" : text.data(), text.size());
    return *this;
  }

  void Number(graphtap::Number number) {
    number_.clear();
    AppendNumber(number, number_);
    if (std::isfinite(number.nearest)) {
      writer_.RawValue(number_.data(), number_.size(), rapidjson::kNumberType);
    } else {
      String(number_);
    }
  }

  // `text` is JSON already.
  void Raw(absl::string_view text) {
    writer_.RawValue(text.data(), text.size(), rapidjson::kArrayType);
  }

  void Bool(bool value) { writer_.Bool(value); }
  void Null() { writer_.Null(); }

  // `fill` writes keys and values in turn.
  void Object(const auto& fill) {
    writer_.StartObject();
    fill();
    writer_.EndObject();
  }

  void Array(const auto& items, const auto& write_item) {
    writer_.StartArray();
    for (const auto& item : items) write_item(item);
    writer_.EndArray();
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

  Stream stream_;
  rapidjson::Writer<Stream> writer_;
  std::string number_;
};

}  // namespace graphtap
