#pragma once

#include <string>
#include <vector>

#include <absl/strings/string_view.h>

namespace graphtap {

// A config that is being put together from flags. It becomes TOML, and is then read like any other,
// so there is one place where settings are checked.
class ConfigDraft {
 public:
  // Keys in the order in which they were first set. Setting one again replaces its value.
  class Table {
   public:
    void SetToml(absl::string_view key, std::string toml);

    // Does nothing if `text` is empty.
    void SetText(absl::string_view key, const std::string& text);

    std::string ToToml() const;

   private:
    std::vector<std::pair<std::string, std::string>> entries_;
  };

  // A relative path starts at the working directory, but in a saved config it would start at that
  // file. So a draft that is to be printed needs absolute paths.
  explicit ConfigDraft(bool has_absolute_paths) : has_absolute_paths_(has_absolute_paths) {}

  // Returns `path` as the config should have it.
  std::string Path(const std::string& path) const;

  // Adds a job that serves. The result is valid until the next call.
  Table& AddJob(const std::string& name, const std::string& model);

  std::string ToToml() const;

  Table settings;
  Table every_job;
  std::vector<std::string> ignored;  // The flags and fields that have no meaning here.

 private:
  const bool has_absolute_paths_;
  std::vector<Table> jobs_;
};

}  // namespace graphtap
