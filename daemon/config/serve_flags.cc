#include "daemon/config/serve_flags.h"

#include "base/status.h"
#include "daemon/config/triton.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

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

  draft.every_job.SetText("record_requests", record_requests);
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
