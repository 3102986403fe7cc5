#include "daemon/config/serve_flags.h"

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "daemon/config/triton.h"
#include "graphtap/base/file_system.h"
#include "present/numbers.h"
#include "program/config_table.h"

namespace graphtap {

namespace {

std::string TapToToml(const ServeFlags& flags, const std::string& tensor) {
  std::string toml = "{ tensor = " + ConfigTable::Quote(tensor);
  for (const auto& [key, text] : flags.tap_texts) {
    if (!text.empty()) absl::StrAppend(&toml, ", ", key, " = ", ConfigTable::Quote(text));
  }
  if (flags.tap_every > 1) absl::StrAppend(&toml, ", every = ", flags.tap_every);
  if (flags.tap_fails) absl::StrAppend(&toml, ", fail = true");
  return toml + " }";
}

void SetJobKeys(const ServeFlags& flags, ConfigDraft::Table& job) {
  const auto set_list = [&](const std::string& key, const std::vector<std::string>& items,
                            const auto& to_toml) {
    const auto append = [&](std::string* out, const std::string& item) { *out += to_toml(item); };
    if (!items.empty()) job.SetToml(key, "[" + absl::StrJoin(items, ", ", append) + "]");
  };
  for (const auto& [key, text] : flags.job_texts) job.SetText(key, text);
  for (const auto& [key, items] : flags.job_lists) set_list(key, items, ConfigTable::Quote);
  set_list("taps", flags.taps, [&](const std::string& tensor) { return TapToToml(flags, tensor); });
  if (flags.sample_requests) job.SetToml("sample_requests", FormatNumber(*flags.sample_requests));
  if (flags.black_box) job.SetToml("black_box", "true");
}

}  // namespace

absl::Status ServeFlags::Translate(ConfigDraft& draft) const {
  ConfigDraft::Table& settings = draft.settings;
  settings.SetText("logdir", draft.Path(logdir.empty() ? "logs" : logdir));

  // Each server's clients expect its own ports.
  ServingPorts ports = {"127.0.0.1:8501", ""};
  if (!repositories.empty()) ports = {"127.0.0.1:8000", "127.0.0.1:8001"};
  if (tensorflow_serving) {
    ASSIGN_OR_RETURN(ports, tensorflow_serving->Translate(draft));
  }
  settings.SetText("listen", listen.value_or(ports.http));
  settings.SetText("grpc_listen", grpc_listen.value_or(ports.grpc));

  settings.SetText("token_file", draft.Path(token_file));
  settings.SetText("auth", auth);
  settings.SetText("dashboard.token_file", draft.Path(dashboard_token_file));
  settings.SetText("tls.certificate_file", draft.Path(certificate_file));
  settings.SetText("tls.key_file", draft.Path(key_file));
  settings.SetText("tls.client_ca_file", draft.Path(client_ca_file));
  for (const auto& [key, value] : retention) settings.SetText("retention." + key, value);
  if (archive_when_full) settings.SetToml("retention.archive_when_full", "true");

  SetJobKeys(*this, draft.every_job);
  for (const auto& [name, path] : models) draft.AddJob(name, path);
  for (const std::string& repository : repositories) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names,
                     Within("--model-repository", ListRepository(repository)));
    for (const std::string& name : names)
      draft.AddJob(name, JoinPath(repository, name)).SetText("layout", "triton");
  }
  return absl::OkStatus();
}

}  // namespace graphtap
