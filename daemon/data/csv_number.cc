#include "daemon/data/csv_number.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include "base/status.h"

namespace graphtap {
namespace {

// Spaces of three widths, and apostrophes, only ever stand between thousands.
const LazyRE2 kWithPoint = {
    R"([-+]?((\d*|[1-9]\d{0,2}((\d?,\d\d)*,\d{3})+|[1-9]\d{0,2}([ '’\x{a0}\x{202f}]\d{3})+)(\.\d*)?)([eE][-+]?\d+)?)"};
const LazyRE2 kWithComma = {
    R"([-+]?((\d*|[1-9]\d{0,2}([. '’\x{a0}\x{202f}]\d{3})+)(,\d*)?)([eE][-+]?\d+)?)"};

// Letters count only before the sign, as in "US$5": "5k$" is not five.
const LazyRE2 kUnitBefore = {R"(([-+(]?)([A-Z]{0,2}\p{Sc})[ \x{a0}\x{202f}]*(.*))"};
const LazyRE2 kUnitAfter = {R"((.*?)[ \x{a0}\x{202f}]*(\p{Sc}|%)(\)?))"};

struct Amount {
  std::string number;  // With any minus in front, and any percent as an exponent.
  std::string unit;
};

Amount SplitOffUnit(absl::string_view text) {
  Amount amount{std::string(absl::StripAsciiWhitespace(text))};
  std::string& number = amount.number;
  if (text.find_first_not_of("0123456789.,+-eE") != absl::string_view::npos) {
    absl::StrReplaceAll({{"−", "-"}}, &number);
    std::string before;
    std::string after;
    if (RE2::FullMatch(number, *kUnitBefore, &before, &amount.unit, &after) ||
        RE2::FullMatch(number, *kUnitAfter, &before, &amount.unit, &after)) {
      number = before + after;
    }
  }
  // Accountants put a negative number in parentheses.
  if (number.starts_with('(') && number.ends_with(')')) {
    number = "-" + number.substr(1, number.size() - 2);
  } else if (number.ends_with('-')) {
    number = "-" + number.substr(0, number.size() - 1);
  }
  if (amount.unit == "%") number += "e-2";
  return amount;
}

bool IsNonzero(absl::string_view text) {
  return text.find_first_of("123456789") < text.find_first_of("eE");
}

bool Fits(absl::string_view text, char mark) {
  return RE2::FullMatch({text.data(), text.size()}, mark == '.' ? *kWithPoint : *kWithComma);
}

std::optional<Tensor> ParsePlain(absl::string_view text) {
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return Tensor::Scalar(integer);
  if (double number = 0; absl::SimpleAtod(text, &number)) return Tensor::Scalar(number);
  return std::nullopt;
}

std::optional<Tensor> ParseWord(absl::string_view text) {
  const auto is = [&](absl::string_view word) { return absl::EqualsIgnoreCase(text, word); };
  if (is("true") || is("false")) return Tensor::Scalar<int64_t>(is("true") ? 1 : 0);
  if (text.empty() || is("na") || is("n/a") || is("#n/a") || is("nan") || is("null"))
    return Tensor();
  return std::nullopt;
}

absl::StatusOr<Tensor> ParseMarked(const std::string& text, const NumberStyle& style) {
  const bool has_comma = absl::StrContains(text, ',');
  if (!style.decimal_mark &&
      (has_comma || (style.separator == ';' && absl::StrContains(text, '.'))) && Fits(text, '.') &&
      Fits(text, ',')) {
    return InvalidArgument("whose ", has_comma ? "comma" : "point",
                           R"( could mark decimals or thousands; set decimal_mark to "," or ".")");
  }
  // Abseil would also read hexadecimal.
  if (text.find_first_of(style.decimal_mark == ',' ? ".xX" : "xX") == std::string::npos) {
    if (const std::optional<Tensor> number = ParsePlain(text)) return *number;
  }
  const std::optional<char> shown = DecimalMarkShownBy(text);
  const char mark = style.decimal_mark.value_or(shown.value_or('.'));
  std::string plain;
  for (const char byte : text) {
    if (byte == mark) plain += '.';
    if (absl::ascii_isalnum(byte) || byte == '-' || byte == '+') plain += byte;
  }
  if (const auto number = Fits(text, mark) ? ParsePlain(plain) : std::nullopt) return *number;
  return InvalidArgument(
      "which is not a number",
      shown ? absl::StrCat(" with the file's decimal mark, '", std::string(1, mark), "'") : "");
}

}  // namespace

std::optional<char> DecimalMarkShownBy(absl::string_view text) {
  if (text.find_first_of(".,") == absl::string_view::npos ||
      text.find_first_of("0123456789") == absl::string_view::npos) {
    return std::nullopt;
  }
  const std::string number = SplitOffUnit(text).number;
  const bool fits_point = Fits(number, '.');
  if (fits_point == Fits(number, ',')) return std::nullopt;
  return fits_point ? '.' : ',';
}

std::optional<std::string> UnitShownBy(absl::string_view text) {
  const auto [number, unit] = SplitOffUnit(text);
  if (IsNonzero(number) && (Fits(number, '.') || Fits(number, ','))) return unit;
  return std::nullopt;
}

absl::StatusOr<Tensor> ParseCsvNumber(absl::string_view text, const NumberStyle& style) {
  constexpr size_t kMaxShownBytes = 40;
  text = absl::StripAsciiWhitespace(text);
  if (const std::optional<Tensor> word = ParseWord(text)) return *word;
  const auto [number, unit] = SplitOffUnit(text);
  absl::StatusOr<Tensor> value = ParseMarked(number, style);
  if (value.ok() && unit != style.unit && IsNonzero(number) &&
      (!unit.empty() || style.unit == "%")) {
    value = InvalidArgument("but the column's first number has ",
                            style.unit.empty() ? "no unit" : "'" + style.unit + "'");
  }
  if (value.ok()) return value;
  return InvalidArgument("is \"", text.substr(0, kMaxShownBytes), "\", ", value.status().message());
}

}  // namespace graphtap
