#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>
#include <toml++/toml.h>

namespace graphtap {

// Reads typed values from one table of a config file. A key that is absent or wrong gives nothing,
// so a caller reads all its keys and then asks Finish() about mistakes.
class ConfigTable {
 public:
  // `table` and `file` must outlive this. `prefix` is "" or, say, "rotation.".
  ConfigTable(const toml::table* table, const std::string* file, std::string prefix);

  std::optional<std::string> String(absl::string_view key);
  std::optional<int64_t> Count(absl::string_view key);  // At least 1.
  std::optional<uint64_t> Bytes(absl::string_view key);
  std::optional<absl::Duration> Duration(absl::string_view key);

  // The index of the choice, which may be in any letter case.
  std::optional<size_t> Choice(absl::string_view key,
                               const std::vector<absl::string_view>& choices);

  // One string counts as a list of one.
  std::vector<std::string> Strings(absl::string_view key);
  std::vector<std::pair<std::string, std::string>> StringMap(absl::string_view key);

  // `[key]`, or an empty table; and each `[[key]]`.
  ConfigTable Table(absl::string_view key);
  std::vector<ConfigTable> Tables(absl::string_view key);

  // Starts a relative path at the file's directory.
  std::string Resolve(const std::string& path) const;

  void Require(absl::string_view key);
  void Reject(absl::string_view key, absl::string_view reason);

  // A key that nobody asked for, or else the first mistake.
  absl::Status Finish() const;

  // "FILE:LINE".
  std::string Where() const { return Where(table_.source()); }

 private:
  const toml::node* Find(absl::string_view key);
  std::string Where(const toml::source_region& source) const;

  const toml::table& table_;
  const std::string& file_;
  std::string prefix_;
  std::vector<absl::string_view> known_;
  absl::Status status_;
};

}  // namespace graphtap
