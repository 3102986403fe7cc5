#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace graphtap {

inline constexpr int kMaxJsonDepth = 64;
inline constexpr size_t kMaxJsonValues = size_t{1} << 24;

class JsonDocument;

// One value of a document, which must outlive it. It is also its own iterator over the items of a
// list, or over the keys and values of an object in turn.
class JsonValue {
 public:
  enum class Type : uint8_t { kNull, kFalse, kTrue, kNumber, kString, kList, kObject };

  Type type() const;
  bool is(Type other) const { return type() == other; }

  // Returns a string's bytes, or a number as it was written.
  absl::string_view text() const;

  // Returns the number of a list's items, or of an object's keys.
  size_t size() const;

  // Returns nothing unless this is an object with that key.
  std::optional<JsonValue> Find(absl::string_view key) const;

  // Names the value for an error message: "the string \"abc\"", "a list".
  std::string Describe() const;

  JsonValue begin() const { return {document_, index_ + 1}; }
  JsonValue end() const;
  JsonValue& operator++() { return *this = end(); }
  JsonValue operator*() const { return *this; }
  bool operator==(const JsonValue&) const = default;

 private:
  friend class JsonDocument;
  JsonValue(const JsonDocument* document, uint32_t index) : document_(document), index_(index) {}

  const JsonDocument* document_;
  uint32_t index_;
};

// JSON with bare NaN and Infinity. Numbers stay text until their tensor's type is known, which is
// exact for 64-bit integers and several times quicker than RapidJSON's exact doubles.
class JsonDocument {
 public:
  // `text` must be under 4 GiB. As in TensorFlow Serving, whatever follows the value is ignored.
  static absl::StatusOr<JsonDocument> Parse(std::string text);

  JsonValue root() const { return {this, 0}; }

 private:
  friend class JsonValue;
  class Builder;

  struct Token {
    JsonValue::Type type;
    uint32_t size;    // In bytes, items or keys.
    uint32_t offset;  // Into `text_`. For a list or object, the index of the token after it.
  };

  std::string text_;  // Strings are unescaped in place.
  std::vector<Token> tokens_;
};

inline JsonValue::Type JsonValue::type() const { return document_->tokens_[index_].type; }
inline size_t JsonValue::size() const { return document_->tokens_[index_].size; }

inline absl::string_view JsonValue::text() const {
  return {document_->text_.data() + document_->tokens_[index_].offset, size()};
}

inline JsonValue JsonValue::end() const {
  return {document_, type() >= Type::kList ? document_->tokens_[index_].offset : index_ + 1};
}

}  // namespace graphtap
