#include "daemon/config_table.h"

#include <filesystem>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace graphtap {
namespace {

std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

}  // namespace

ConfigTable::ConfigTable(const toml::table* table, const std::string* file, std::string prefix)
    : table_(*table), file_(*file), prefix_(std::move(prefix)) {}

const toml::node* ConfigTable::Find(absl::string_view key) {
  if (std::ranges::count(known_, key) == 0) known_.push_back(key);
  return table_.get(ToStd(key));
}

std::optional<std::string> ConfigTable::String(absl::string_view key) {
  const toml::node* const node = Find(key);
  if (node == nullptr) return std::nullopt;
  std::optional<std::string> text = node->value_exact<std::string>();
  if (text && !text->empty() && !absl::StrContains(*text, '\0')) return text;
  Reject(key, "must be text in quotes, and not empty");
  return std::nullopt;
}

std::optional<int64_t> ConfigTable::Count(absl::string_view key) {
  const toml::node* const node = Find(key);
  if (node == nullptr) return std::nullopt;
  // value() also takes 1e6.
  const std::optional<int64_t> count = node->is_number() ? node->value<int64_t>() : std::nullopt;
  if (count && *count >= 1) return count;
  Reject(key, "must be a whole number, at least 1 and without quotes");
  return std::nullopt;
}

std::optional<uint64_t> ConfigTable::Bytes(absl::string_view key) {
  if (const toml::node* const node = Find(key); node != nullptr && node->is_number())
    return Count(key);
  const std::optional<std::string> text = String(key);
  if (!text) return std::nullopt;
  const absl::StatusOr<uint64_t> bytes = ParseBytes(*text);
  if (bytes.ok()) return *bytes;
  Reject(key, bytes.status().message());
  return std::nullopt;
}

std::optional<absl::Duration> ConfigTable::Duration(absl::string_view key) {
  if (const toml::node* const node = Find(key); node != nullptr && node->is_number()) {
    Reject(key, R"(needs a unit and quotes, as in "100ms" or "1h")");
  }
  const std::optional<std::string> text = String(key);
  if (!text) return std::nullopt;
  const absl::StatusOr<absl::Duration> duration = ParseDuration(*text);
  if (duration.ok()) return *duration;
  Reject(key, duration.status().message());
  return std::nullopt;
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
  const toml::node* const node = Find(key);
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

std::vector<std::pair<std::string, std::string>> ConfigTable::StringMap(absl::string_view key) {
  const toml::node* const node = Find(key);
  if (node == nullptr) return {};
  std::vector<std::pair<std::string, std::string>> all;
  bool is_sound = node->is_table();
  if (const toml::table* const table = node->as_table()) {
    for (const auto& [name, value] : *table) {
      is_sound &= value.is_string();
      all.emplace_back(name.str(), value.value_or(std::string()));
    }
  }
  if (!is_sound) Reject(key, R"(must be a table such as { "a" = "b" })");
  return all;
}

ConfigTable ConfigTable::Table(absl::string_view key) {
  static const toml::table kEmpty;
  const toml::node* const node = Find(key);
  const toml::table* const table = node == nullptr ? &kEmpty : node->as_table();
  if (table == nullptr) Reject(key, absl::StrCat("must be a section: [", key, "]"));
  return {table == nullptr ? &kEmpty : table, &file_, absl::StrCat(prefix_, key, ".")};
}

std::vector<ConfigTable> ConfigTable::Tables(absl::string_view key) {
  const toml::node* const node = Find(key);
  std::vector<ConfigTable> all;
  if (node != nullptr && node->is_array_of_tables()) {
    for (const toml::node& element : *node->as_array()) {
      all.emplace_back(element.as_table(), &file_, absl::StrCat(prefix_, key, "."));
    }
  } else if (node != nullptr) {
    Reject(key, absl::StrCat("needs double brackets: [[", key, "]]"));
  }
  return all;
}

std::string ConfigTable::Resolve(const std::string& path) const {
  return std::filesystem::path(file_).parent_path() / path;
}

void ConfigTable::Require(absl::string_view key) {
  if (Find(key) == nullptr) Reject(key, "is missing");
}

void ConfigTable::Reject(absl::string_view key, absl::string_view reason) {
  const toml::node* const node = table_.get(ToStd(key));
  status_.Update(InvalidArgument(node == nullptr ? Where() : Where(node->source()), ": ", prefix_,
                                 key, ": ", reason));
}

// A misspelt key explains a missing one, so it is reported first.
absl::Status ConfigTable::Finish() const {
  for (const auto& [key, value] : table_) {
    const std::string name(key.str());
    if (std::ranges::count(known_, name) > 0) continue;
    const std::string hint = DidYouMean(name, known_);
    return InvalidArgument(
        Where(key.source()), ": ", prefix_, name, ": unknown key",
        hint.empty() ? "; the keys here are " + absl::StrJoin(known_, ", ") : hint);
  }
  return status_;
}

std::string ConfigTable::Where(const toml::source_region& source) const {
  return absl::StrCat(file_, ":", std::max<int>(1, static_cast<int>(source.begin.line)));
}

}  // namespace graphtap
