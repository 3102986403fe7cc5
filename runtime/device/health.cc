#include "runtime/device/health.h"

#include <iostream>
#include <optional>
#include <set>

#include "graphtap/base/mutex.h"

namespace graphtap::gpu {
namespace {

constexpr size_t kMaxWarnings = 100;

struct Health {
  Mutex mutex;
  absl::Status fatal_error ABSL_GUARDED_BY(mutex);
  std::set<std::string> warnings ABSL_GUARDED_BY(mutex);
  std::optional<HealthWatcher::Handlers> handlers ABSL_GUARDED_BY(mutex);
};

Health& TheHealth() {
  static auto* const kHealth = new Health;  // Steps may still run as the process ends.
  return *kHealth;
}

}  // namespace

void NoteError(Backend& backend, const absl::Status& error) {
  if (!absl::IsInternal(error) || backend.CheckHealth().ok()) return;
  Health& health = TheHealth();
  const MutexLock lock(health.mutex);
  if (!health.fatal_error.ok()) return;
  health.fatal_error = error;
  if (health.handlers) health.handlers->on_fatal_error(error);
}

absl::Status FatalError() {
  Health& health = TheHealth();
  const MutexLock lock(health.mutex);
  return health.fatal_error;
}

void Warn(absl::string_view text) {
  Health& health = TheHealth();
  const MutexLock lock(health.mutex);
  if (health.warnings.size() == kMaxWarnings || !health.warnings.emplace(text).second) return;
  if (health.handlers) return health.handlers->on_warning(text);
  std::cerr << "warning: " << text << '\n';
}

HealthWatcher::HealthWatcher(Handlers handlers) {
  Health& health = TheHealth();
  const MutexLock lock(health.mutex);
  health.handlers = std::move(handlers);
  health.warnings.clear();
}

HealthWatcher::~HealthWatcher() {
  Health& health = TheHealth();
  const MutexLock lock(health.mutex);
  health.handlers.reset();
}

}  // namespace graphtap::gpu
