#include "daemon/protocols/catalog.h"

#include "daemon/jobs/supervisor.h"

namespace graphtap {
namespace {

absl::Status StartingError() { return absl::UnavailableError("The server is starting."); }

}  // namespace

absl::string_view Catalog::readiness() const {
  if (supervisor_.is_stopping()) return "stopping";
  if (!supervisor_.has_started()) return "starting";
  return supervisor_.can_serve() ? "ready" : "no model is loaded";
}

bool Catalog::IsReady(const std::string& model, const VersionChoice& choice) const {
  const std::shared_ptr<Job> job = supervisor_.Find(model).value_or(nullptr);
  if (job == nullptr || job->is_paused() || !supervisor_.has_started()) return false;
  const std::shared_ptr<const VersionSet> versions = job->versions();
  return versions->job()->serving && versions->Find(choice).ok();
}

absl::StatusOr<std::shared_ptr<const VersionSet>> Catalog::Find(const std::string& model) const {
  if (!supervisor_.has_started()) return StartingError();
  const std::shared_ptr<Job> job = supervisor_.Find(model).value_or(nullptr);
  std::shared_ptr<const VersionSet> versions = job != nullptr ? job->versions() : nullptr;
  if (versions != nullptr && !versions->job()->serving) versions = nullptr;
  return versions;
}

absl::StatusOr<std::vector<std::shared_ptr<const VersionSet>>> Catalog::List() const {
  if (!supervisor_.has_started()) return StartingError();
  return supervisor_.ListServed();
}

void Catalog::Submit(std::unique_ptr<Request> request, const std::string& model,
                     const VersionChoice& choice) const {
  Exchange& exchange = *request->exchange;
  if (!supervisor_.has_started()) return exchange.Finish(StartingError(), request->id);
  const std::shared_ptr<Job> job = supervisor_.Find(model).value_or(nullptr);
  if (job == nullptr) return exchange.Finish(ServableNotFound(model, choice.number), request->id);
  job->Submit(std::move(request), choice);
}

absl::Status RefuseControl() {
  return absl::UnimplementedError(
      "graphtap does not load or unload models for callers. Change its config or the model's "
      "directory, and run `graphtap reload` on its machine.");
}

}  // namespace graphtap
