#include "runtime/device/health.h"

#include <iostream>
#include <mutex>
#include <optional>
#include <set>

namespace graphtap::gpu {
namespace {

constexpr size_t kMaxWarnings = 100;

struct Health {
  std::mutex mutex;
  absl::Status fatal_error;
  std::set<std::string> warnings;
  std::optional<HealthWatcher::Handlers> handlers;
};

Health& TheHealth() {
  static auto* const kHealth = new Health;  // Steps may still run as the process ends.
  return *kHealth;
}

}  // namespace

void NoteError(Backend& backend, const absl::Status& error) {
  if (!absl::IsInternal(error) || backend.CheckHealth().ok()) return;
  Health& health = TheHealth();
  const std::lock_guard lock(health.mutex);
  if (!health.fatal_error.ok()) return;
  health.fatal_error = error;
  if (health.handlers) health.handlers->on_fatal_error(error);
}

absl::Status FatalError() {
  const std::lock_guard lock(TheHealth().mutex);
  return TheHealth().fatal_error;
}

void Warn(absl::string_view text) {
  Health& health = TheHealth();
  const std::lock_guard lock(health.mutex);
  if (health.warnings.size() == kMaxWarnings || !health.warnings.emplace(text).second) return;
  if (health.handlers) return health.handlers->on_warning(text);
  std::cerr << "warning: " << text << '\n';
}

HealthWatcher::HealthWatcher(Handlers handlers) {
  const std::lock_guard lock(TheHealth().mutex);
  TheHealth().handlers = std::move(handlers);
  TheHealth().warnings.clear();
}

HealthWatcher::~HealthWatcher() {
  const std::lock_guard lock(TheHealth().mutex);
  TheHealth().handlers.reset();
}

}  // namespace graphtap::gpu
