#include "daemon/messages/json_document.h"

#include <array>
#include <bit>
#include <cstring>

#include <absl/strings/match.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include "base/status.h"
#include "base/text.h"

namespace graphtap {

namespace {

using Type = JsonValue::Type;

// Returns the end of the digits that start at `at`, or null if there are none. It tests 8 bytes at
// a time, so 8 more must follow the text.
const char* SkipDigits(const char* at) {
  const char* const start = at;
  for (uint64_t others = 0; others == 0;) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, at, sizeof(bytes));
    // This makes a digit less than 10, so that adding 0x76 leaves its top bit clear.
    bytes ^= 0x3030303030303030;
    others = (bytes | ((bytes & 0x7f7f7f7f7f7f7f7f) + 0x7676767676767676)) & 0x8080808080808080;
    at += std::countr_zero(others) / 8;
  }
  return at == start ? nullptr : at;
}

// Returns the end of the finite number that starts at `at`, or null if none does.
const char* SkipNumber(const char* at) {
  if (*at == '-') ++at;
  at = *at == '0' ? at + 1 : SkipDigits(at);
  if (at != nullptr && *at == '.') at = SkipDigits(at + 1);
  if (at == nullptr || (*at != 'e' && *at != 'E')) return at;
  return SkipDigits(at[1] == '+' || at[1] == '-' ? at + 2 : at + 1);
}

const char* SkipSpace(const char* at) {
  while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') ++at;
  return at;
}

}  // namespace

// Turns RapidJSON's events into tokens. Returning false stops the parse.
class JsonDocument::Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  Builder(JsonDocument* document, rapidjson::InsituStringStream* stream)
      : start_(document->text_.data()), stream_(*stream), tokens_(document->tokens_) {}

  bool Null() { return Add({Type::kNull}); }
  bool Bool(bool value) { return Add({value ? Type::kTrue : Type::kFalse}); }
  bool RawNumber(const char* text, uint32_t size, bool /*copy*/) {
    return Add({Type::kNumber, size, static_cast<uint32_t>(text - start_)});
  }
  bool String(const char* text, uint32_t size, bool /*copy*/) {
    return Add({Type::kString, size, static_cast<uint32_t>(text - start_)});
  }
  bool StartArray() { return Open(Type::kList) && TakeLeadingNumbers(); }
  bool StartObject() { return Open(Type::kObject); }
  bool EndArray(uint32_t size) { return Close(size); }
  bool EndObject(uint32_t size) { return Close(size); }

 private:
  bool Add(Token token) {
    tokens_.push_back(token);
    return tokens_.size() <= kMaxJsonValues;
  }

  bool Open(Type type) {
    if (depth_ == kMaxJsonDepth) return false;
    open_[depth_++] = tokens_.size();
    return Add({type});
  }

  // Lists of numbers are nearly all of a large body, and RapidJSON would work out each value only
  // to throw it away. This leaves it the list's last item, and whatever is not a plain number.
  bool TakeLeadingNumbers() {
    for (const char* at = SkipSpace(stream_.src_);;) {
      const char* const end = SkipNumber(at);
      if (end == nullptr || *end != ',') return true;
      const char* const next = SkipSpace(end + 1);
      if (*next == ']') return true;  // A mistake, for RapidJSON to report.
      if (!RawNumber(at, end - at, false)) return false;
      ++tokens_[open_[depth_ - 1]].size;
      stream_.src_ += next - stream_.src_;
      at = next;
    }
  }

  bool Close(uint32_t size) {
    Token& token = tokens_[open_[--depth_]];
    token.size += size;
    token.offset = tokens_.size();
    return true;
  }

  const char* const start_;
  rapidjson::InsituStringStream& stream_;
  std::vector<Token>& tokens_;
  std::array<uint32_t, kMaxJsonDepth> open_;
  int depth_ = 0;
};

absl::StatusOr<JsonDocument> JsonDocument::Parse(std::string text) {
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseNanAndInfFlag |
                              rapidjson::kParseNumbersAsStringsFlag |
                              rapidjson::kParseStopWhenDoneFlag;
  ASSIGN_OR_RETURN(const absl::string_view json, Within("JSON Parse error", TextOfFile(text)));
  text.erase(0, text.size() - json.size());
  JsonDocument document;
  document.text_ = std::move(text);
  document.tokens_.reserve(std::min<size_t>(document.text_.size() / 4, 4096));
  document.text_.append(sizeof(uint64_t), '\0');  // For SkipDigits.
  rapidjson::InsituStringStream stream(document.text_.data());
  Builder builder(&document, &stream);
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, builder);
  if (document.tokens_.size() > kMaxJsonValues)
    return InvalidArgument("JSON Parse error: The limit is ", kMaxJsonValues, " values.");
  if (result.Code() == rapidjson::kParseErrorTermination)
    return InvalidArgument("JSON Parse error: Nested more than ", kMaxJsonDepth, " deep.");
  if (result.IsError()) {
    return InvalidArgument("JSON Parse error: ", rapidjson::GetParseError_En(result.Code()),
                           " at offset: ", result.Offset());
  }
  return document;
}

std::optional<JsonValue> JsonValue::Find(absl::string_view key) const {
  if (!is(Type::kObject)) return std::nullopt;
  for (JsonValue name = begin(); name != end(); name = name.end().end()) {
    if (name.text() == key) return name.end();
  }
  return std::nullopt;
}

std::string JsonValue::Describe() const {
  constexpr size_t kMaxShownBytes = 40;
  constexpr std::array kNames = {"null", "false", "true", "", "", "a list", "an object"};
  if (!is(Type::kNumber) && !is(Type::kString)) return kNames[static_cast<size_t>(type())];
  const std::string shown =
      absl::StrCat(text().substr(0, kMaxShownBytes), size() > kMaxShownBytes ? "..." : "");
  return is(Type::kNumber) ? "the number " + shown : "the string \"" + shown + "\"";
}

}  // namespace graphtap
