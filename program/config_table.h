#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

namespace graphtap {

// Reads typed values from one table of a config file. A key that is absent or wrong gives nothing,
// so a caller reads all its keys and then asks Finish() about mistakes. Copies are the same table.
// toml++ is slow to compile, so only config_table.cc includes it.
class ConfigTable {
 public:
  // Both return the top table. `file` names the text in errors, and is empty for text that was made
  // from flags.
  static absl::StatusOr<ConfigTable> Load(const std::string& path);
  static absl::StatusOr<ConfigTable> Parse(const std::string& text, const std::string& file);

  // Returns `text` as a TOML string, in quotes.
  static std::string Quote(const std::string& text);

  // These look at keys without marking them as read, so Finish() may still call them unknown.
  bool Has(absl::string_view key) const;
  bool IsText(absl::string_view key) const;
  bool IsList(absl::string_view key) const;
  std::vector<absl::string_view> Keys() const;

  std::optional<bool> Bool(absl::string_view key);
  std::optional<double> Number(absl::string_view key);
  std::optional<std::string> String(absl::string_view key);
  std::optional<int64_t> Count(absl::string_view key, int64_t max = INT64_MAX);  // At least 1.
  std::optional<uint64_t> Bytes(absl::string_view key);
  std::optional<absl::Duration> Duration(absl::string_view key);
  std::optional<absl::Duration> PositiveDuration(absl::string_view key);

  // Returns the index of the choice, which may be in any letter case.
  std::optional<size_t> Choice(absl::string_view key,
                               const std::vector<absl::string_view>& choices);

  // These read a list. A single value counts as a list of one.
  std::vector<std::string> Strings(absl::string_view key);
  std::vector<std::string> Words(absl::string_view key);  // Takes integers and "" too.
  std::vector<double> Numbers(absl::string_view key);
  std::vector<int64_t> Integers(absl::string_view key);  // None is negative.
  std::vector<std::pair<std::string, std::string>> StringMap(absl::string_view key);

  // Table() returns the section `[key]`, or an empty table. Tables() returns each `[[key]]`.
  ConfigTable Table(absl::string_view key);
  std::vector<ConfigTable> Tables(absl::string_view key);

  // Reads a list of tables, in which a string stands for a table that has it under `short_key`.
  std::vector<ConfigTable> TablesOrStrings(absl::string_view key, absl::string_view short_key);

  // Both take a relative path to start at the config file's directory.
  std::string Resolve(const std::string& path) const;
  std::string ResolvePattern(const std::string& pattern) const;

  // Both note a mistake, which status() and Finish() then report.
  void Require(absl::string_view key);
  void Reject(absl::string_view key, absl::string_view reason);

  // Returns the first mistake that was noted.
  absl::Status status() const;

  // Returns an error for a key that was never read, or else the first mistake that was noted.
  absl::Status Finish() const;

  // Returns where the table starts, as "FILE:LINE".
  std::string Where() const;

  // Returns the table's contents, without comments and in a fixed order.
  std::string Text() const;

 private:
  struct Source;
  explicit ConfigTable(Source source);

  std::shared_ptr<Source> source_;
};

}  // namespace graphtap
