#pragma once

#include <functional>

#include "daemon/serving/request.h"
#include "daemon/versions/version_set.h"

namespace graphtap {

class Supervisor;

// The daemon as every protocol sees it: which models it serves, and the way to send them a request.
// Thread-safe, and no call waits.
class Catalog {
 public:
  // `supervisor` must outlive the catalog.
  Catalog(const Supervisor* supervisor, std::function<bool()> is_stuck)
      : supervisor_(*supervisor), is_stuck_(std::move(is_stuck)) {}

  bool is_live() const { return !is_stuck_(); }

  // Returns "ready", or a few words that say why callers should go elsewhere. They name no model.
  absl::string_view readiness() const;
  bool is_ready() const { return readiness() == "ready"; }

  // Whether a request for that version would be run.
  bool IsReady(const std::string& model, const VersionChoice& choice) const;

  // The result is null for a model that is not served. Both fail while the daemon starts.
  absl::StatusOr<std::shared_ptr<const VersionSet>> Find(const std::string& model) const;
  absl::StatusOr<std::vector<std::shared_ptr<const VersionSet>>> List() const;

  // Takes a request that has its id and its exchange. The exchange will be finished, whatever
  // happens.
  void Submit(std::unique_ptr<Request> request, const std::string& model,
              const VersionChoice& choice) const;

 private:
  const Supervisor& supervisor_;
  const std::function<bool()> is_stuck_;
};

// The error for a call that would load or unload a model.
absl::Status RefuseControl();

}  // namespace graphtap
