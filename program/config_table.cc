#include "program/config_table.h"

#include <cmath>
#include <filesystem>
#include <sstream>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/base/file_system.h"

namespace graphtap {
namespace {

constexpr uint64_t kMaxConfigBytes = kMiB;
constexpr int kMaxKeyParts = 32;

std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

std::string Locate(const std::string& file, const toml::source_region& source) {
  if (file.empty()) return "the command line";
  return absl::StrCat(file, ":", std::max<int>(1, static_cast<int>(source.begin.line)));
}

// toml++ limits the nesting of values but not that of dotted keys, and would run out of stack.
absl::Status CheckKeyLengths(const std::string& text, const std::string& file) {
  constexpr absl::string_view kPart = R"((?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*)";
  static const RE2 kLongKey(
      absl::StrCat("((?:", kPart, R"(\.[ \t]*){)", kMaxKeyParts, ",}", kPart, R"()[=\]])"));
  re2::StringPiece key;
  if (!RE2::PartialMatch(text, kLongKey, &key)) return absl::OkStatus();
  return InvalidArgument(file, ":", 1 + std::count(text.data(), key.data(), '\n'),
                         ": a key has over ", kMaxKeyParts, " parts");
}

// Applies `read` to each element of a list, or to a lone value. Returns nothing if it refuses one.
template <typename T>
std::optional<std::vector<T>> ReadList(const toml::node* node, const auto& read) {
  std::vector<T> all;
  const auto add = [&](const toml::node& element) {
    const std::optional<T> value = read(element);
    if (value) all.push_back(*value);
    return value.has_value();
  };
  if (node == nullptr) return all;
  const toml::array* const array = node->as_array();
  const bool is_valid =
      array != nullptr ? std::all_of(array->begin(), array->end(), add) : add(*node);
  if (!is_valid) return std::nullopt;
  return all;
}

std::optional<double> ToFiniteNumber(const toml::node& node) {
  const std::optional<double> number = node.is_number() ? node.value<double>() : std::nullopt;
  return number && std::isfinite(*number) ? number : std::nullopt;
}

}  // namespace

// One table. Its pointer keeps the whole parsed file alive.
struct ConfigTable::Source {
  const toml::node* Find(absl::string_view key) {
    if (is_known.insert(key).second) known.push_back(key);
    return table->get(ToStd(key));
  }

  std::shared_ptr<const toml::table> table;
  std::string file;
  std::string prefix;                    // "" or, say, "rotation.".
  std::vector<absl::string_view> known;  // In the order that they were asked for.
  absl::flat_hash_set<absl::string_view> is_known;
  absl::Status status;
};

absl::StatusOr<ConfigTable> ConfigTable::Load(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxConfigBytes));
  RETURN_IF_ERROR(CheckKeyLengths(text, path));
  return Parse(text, path);
}

absl::StatusOr<ConfigTable> ConfigTable::Parse(const std::string& text, const std::string& file) {
  try {
    return ConfigTable({std::make_shared<toml::table>(toml::parse(text)), file});
  } catch (const toml::parse_error& error) {
    return InvalidArgument(Locate(file, error.source()), ": ", std::string(error.description()));
  }
}

std::string ConfigTable::Quote(const std::string& text) {
  return absl::StrCat(
      "\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}), "\"");
}

ConfigTable::ConfigTable(Source source) : source_(std::make_shared<Source>(std::move(source))) {}

bool ConfigTable::Has(absl::string_view key) const { return source_->table->contains(ToStd(key)); }

bool ConfigTable::IsText(absl::string_view key) const {
  return (*source_->table)[ToStd(key)].is_string();
}

bool ConfigTable::IsList(absl::string_view key) const {
  return (*source_->table)[ToStd(key)].is_array();
}

std::vector<absl::string_view> ConfigTable::Keys() const {
  std::vector<absl::string_view> keys;
  for (const auto& [key, value] : *source_->table) keys.emplace_back(key.data(), key.length());
  return keys;
}

std::optional<bool> ConfigTable::Bool(absl::string_view key) {
  const toml::node* const node = source_->Find(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_boolean()) Reject(key, "must be true or false, without quotes");
  return node->value_exact<bool>();
}

std::optional<double> ConfigTable::Number(absl::string_view key) {
  const toml::node* const node = source_->Find(key);
  if (node == nullptr) return std::nullopt;
  const std::optional<double> number = ToFiniteNumber(*node);
  if (!number) Reject(key, "must be a number, without quotes");
  return number;
}

std::optional<std::string> ConfigTable::String(absl::string_view key) {
  const toml::node* const node = source_->Find(key);
  if (node == nullptr) return std::nullopt;
  std::optional<std::string> text = node->value_exact<std::string>();
  if (text && !text->empty() && !absl::StrContains(*text, '\0')) return text;
  Reject(key, "must be text in quotes, and not empty");
  return std::nullopt;
}

std::optional<int64_t> ConfigTable::Count(absl::string_view key, int64_t max) {
  const toml::node* const node = source_->Find(key);
  if (node == nullptr) return std::nullopt;
  // value() also takes 1e6.
  const std::optional<int64_t> count = node->is_number() ? node->value<int64_t>() : std::nullopt;
  if (count && *count >= 1 && *count <= max) return count;
  Reject(key, count > max ? absl::StrCat("must be at most ", max)
                          : "must be a whole number, at least 1 and without quotes");
  return std::nullopt;
}

std::optional<uint64_t> ConfigTable::Bytes(absl::string_view key) {
  if (const toml::node* const node = source_->Find(key); node != nullptr && node->is_number())
    return Count(key);
  const std::optional<std::string> text = String(key);
  if (!text) return std::nullopt;
  const absl::StatusOr<uint64_t> bytes = ParseBytes(*text);
  if (bytes.ok()) return *bytes;
  Reject(key, bytes.status().message());
  return std::nullopt;
}

std::optional<absl::Duration> ConfigTable::Duration(absl::string_view key) {
  if (const toml::node* const node = source_->Find(key); node != nullptr && node->is_number()) {
    Reject(key, R"(needs a unit and quotes, as in "100ms" or "1h")");
  }
  const std::optional<std::string> text = String(key);
  if (!text) return std::nullopt;
  const absl::StatusOr<absl::Duration> duration = ParseDuration(*text);
  if (duration.ok()) return *duration;
  Reject(key, duration.status().message());
  return std::nullopt;
}

std::optional<absl::Duration> ConfigTable::PositiveDuration(absl::string_view key) {
  const std::optional<absl::Duration> duration = Duration(key);
  if (duration == absl::ZeroDuration()) Reject(key, "must be more than zero");
  return duration;
}

std::optional<size_t> ConfigTable::Choice(absl::string_view key,
                                          const std::vector<absl::string_view>& choices) {
  const std::optional<std::string> text = String(key);
  if (!text) return std::nullopt;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (absl::EqualsIgnoreCase(*text, choices[i])) return i;
  }
  Reject(key, absl::StrCat("must be one of \"", absl::StrJoin(choices, "\", \""), "\", not \"",
                           *text, "\""));
  return std::nullopt;
}

std::vector<std::string> ConfigTable::Strings(absl::string_view key) {
  const toml::node* const node = source_->Find(key);
  if (node == nullptr) return {};
  if (node->is_string()) return {String(key).value_or("")};
  std::vector<std::string> all;
  if (const toml::array* const array = node->as_array()) {
    for (const toml::node& element : *array)
      all.push_back(element.value_exact<std::string>().value_or(""));
  }
  if (!node->is_array() || std::ranges::count(all, "") > 0)
    Reject(key, R"(must be a list such as ["a", "b"])");
  return all;
}

std::vector<std::string> ConfigTable::Words(absl::string_view key) {
  auto all = ReadList<std::string>(source_->Find(key), [](const toml::node& node) {
    return node.is_integer() ? absl::StrCat(node.as_integer()->get())
                             : node.value_exact<std::string>();
  });
  if (!all) Reject(key, "must be text in quotes, or whole numbers");
  return all.value_or(std::vector<std::string>());
}

std::vector<double> ConfigTable::Numbers(absl::string_view key) {
  auto all = ReadList<double>(source_->Find(key), ToFiniteNumber);
  if (!all) Reject(key, "must be numbers, without quotes");
  return all.value_or(std::vector<double>());
}

std::vector<int64_t> ConfigTable::Integers(absl::string_view key) {
  auto all = ReadList<int64_t>(source_->Find(key), [](const toml::node& node) {
    return node.value_exact<int64_t>() >= 0 ? node.value_exact<int64_t>() : std::nullopt;
  });
  if (!all) Reject(key, "must be whole numbers from 0 up, without quotes");
  return all.value_or(std::vector<int64_t>());
}

std::vector<std::pair<std::string, std::string>> ConfigTable::StringMap(absl::string_view key) {
  const toml::node* const node = source_->Find(key);
  if (node == nullptr) return {};
  std::vector<std::pair<std::string, std::string>> all;
  bool is_valid = node->is_table();
  if (const toml::table* const table = node->as_table()) {
    for (const auto& [name, value] : *table) {
      is_valid &= value.is_string();
      all.emplace_back(name.str(), value.value_or(std::string()));
    }
  }
  if (!is_valid) Reject(key, R"(must be a table such as { "a" = "b" })");
  return all;
}

ConfigTable ConfigTable::Table(absl::string_view key) {
  static const toml::table kEmpty;
  const toml::node* const node = source_->Find(key);
  const toml::table* const table = node == nullptr ? &kEmpty : node->as_table();
  const std::string name = absl::StrCat(source_->prefix, key);
  if (table == nullptr)
    Reject(key, absl::StrCat("must be a section, [", name, "], or a table in braces"));
  return ConfigTable(
      {{source_->table, table == nullptr ? &kEmpty : table}, source_->file, name + "."});
}

std::vector<ConfigTable> ConfigTable::Tables(absl::string_view key) {
  const toml::node* const node = source_->Find(key);
  std::vector<ConfigTable> all;
  if (node != nullptr && node->is_array_of_tables()) {
    for (const toml::node& element : *node->as_array()) {
      all.push_back(ConfigTable({{source_->table, element.as_table()},
                                 source_->file,
                                 absl::StrCat(source_->prefix, key, ".")}));
    }
  } else if (node != nullptr) {
    Reject(key, absl::StrCat("needs double brackets: [[", key, "]]"));
  }
  return all;
}

std::vector<ConfigTable> ConfigTable::TablesOrStrings(absl::string_view key,
                                                      absl::string_view short_key) {
  const auto read = [&](const toml::node& node) -> std::optional<ConfigTable> {
    std::shared_ptr<const toml::table> table(source_->table, node.as_table());
    if (node.is_string()) {
      table = std::make_shared<toml::table>(toml::table{{ToStd(short_key), *node.as_string()}});
    }
    if (table == nullptr) return std::nullopt;
    return ConfigTable({table, source_->file, absl::StrCat(source_->prefix, key, ".")});
  };
  const auto all = ReadList<ConfigTable>(source_->Find(key), read);
  if (!all) Reject(key, "must be a list of strings or tables");
  return all.value_or(std::vector<ConfigTable>());
}

std::string ConfigTable::Resolve(const std::string& path) const {
  return std::filesystem::path(source_->file).parent_path() / path;
}

std::string ConfigTable::ResolvePattern(const std::string& pattern) const {
  const std::filesystem::path directory =
      absl::StrReplaceAll(Resolve(""), {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
  return directory / pattern;
}

void ConfigTable::Require(absl::string_view key) {
  if (source_->Find(key) == nullptr) Reject(key, "is missing");
}

void ConfigTable::Reject(absl::string_view key, absl::string_view reason) {
  const toml::node* const node = source_->table->get(ToStd(key));
  source_->status.Update(
      InvalidArgument(node == nullptr ? Where() : Locate(source_->file, node->source()), ": ",
                      source_->prefix, key, ": ", reason));
}

absl::Status ConfigTable::status() const { return source_->status; }

// A misspelt key explains a missing one, so it is reported first.
absl::Status ConfigTable::Finish() const {
  const std::vector<absl::string_view>& known = source_->known;
  for (const auto& [key, value] : *source_->table) {
    const std::string name(key.str());
    if (source_->is_known.contains(name)) continue;
    const std::string hint = DidYouMean(name, known);
    return InvalidArgument(
        Locate(source_->file, key.source()), ": ", source_->prefix, name, ": unknown key",
        hint.empty() ? "; the keys here are " + absl::StrJoin(known, ", ") : hint);
  }
  return status();
}

std::string ConfigTable::Where() const { return Locate(source_->file, source_->table->source()); }

std::string ConfigTable::Text() const { return (std::ostringstream() << *source_->table).str(); }

}  // namespace graphtap
