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
  // Both give the top table. `file` is empty for text that was made from flags.
  static absl::StatusOr<ConfigTable> Load(const std::string& path);
  static absl::StatusOr<ConfigTable> Parse(const std::string& text, const std::string& file);

  // As a TOML string.
  static std::string Quote(const std::string& text);

  // These do not count as reading the key.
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

  // The index of the choice, which may be in any letter case.
  std::optional<size_t> Choice(absl::string_view key,
                               const std::vector<absl::string_view>& choices);

  // One value counts as a list of one.
  std::vector<std::string> Strings(absl::string_view key);
  std::vector<std::string> Words(absl::string_view key);  // Also integers, and empty strings.
  std::vector<double> Numbers(absl::string_view key);
  std::vector<int64_t> Integers(absl::string_view key);  // None is negative.
  std::vector<std::pair<std::string, std::string>> StringMap(absl::string_view key);

  // `[key]`, or an empty table; and each `[[key]]`.
  ConfigTable Table(absl::string_view key);
  std::vector<ConfigTable> Tables(absl::string_view key);

  // The same, where a string stands for a table that has it under `short_key`.
  std::vector<ConfigTable> TablesOrStrings(absl::string_view key, absl::string_view short_key);

  // Both start a relative path at the file's directory.
  std::string Resolve(const std::string& path) const;
  std::string ResolvePattern(const std::string& pattern) const;

  void Require(absl::string_view key);
  void Reject(absl::string_view key, absl::string_view reason);

  // The first mistake.
  absl::Status status() const;

  // A key that nobody asked for, or else the first mistake.
  absl::Status Finish() const;

  // "FILE:LINE".
  std::string Where() const;

  // The table's contents, without comments and in a fixed order.
  std::string Text() const;

 private:
  struct Source;
  explicit ConfigTable(Source source);

  std::shared_ptr<Source> source_;
};

}  // namespace graphtap
