#include "daemon/config/config_draft.h"

#include <filesystem>

#include <absl/strings/str_cat.h>

#include "graphtap/store/object_store.h"
#include "program/config_table.h"

namespace graphtap {

void ConfigDraft::Table::SetToml(absl::string_view key, std::string toml) {
  for (auto& [name, value] : entries_) {
    if (name != key) continue;
    value = std::move(toml);
    return;
  }
  entries_.emplace_back(key, std::move(toml));
}

void ConfigDraft::Table::SetText(absl::string_view key, const std::string& text) {
  if (!text.empty()) SetToml(key, ConfigTable::Quote(text));
}

std::string ConfigDraft::Table::ToToml() const {
  std::string toml;
  for (const auto& [key, value] : entries_) absl::StrAppend(&toml, key, " = ", value, "\n");
  return toml;
}

std::string ConfigDraft::Path(const std::string& path) const {
  if (!has_absolute_paths_ || path.empty() || IsStoreUrl(path)) return path;
  return std::filesystem::absolute(path);
}

ConfigDraft::Table& ConfigDraft::AddJob(const std::string& name, const std::string& model) {
  Table& job = jobs_.emplace_back();
  job.SetText("name", name);
  job.SetText("model", Path(model));
  job.SetToml("serve", "true");
  return job;
}

std::string ConfigDraft::ToToml() const {
  std::string toml = settings.ToToml();
  for (const Table& job : jobs_)
    absl::StrAppend(&toml, "\n[[job]]\n", job.ToToml(), every_job.ToToml());
  return toml;
}

}  // namespace graphtap
