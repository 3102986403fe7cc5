#include "reader/runs/watcher.h"

#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>

#include <array>
#include <cerrno>

namespace graphtap {

absl::StatusOr<Watcher> Watcher::Create(bool use_inotify) {
  Watcher watcher;
  const auto add = [&](const Descriptor& source) {
    epoll_event event{.events = EPOLLIN};
    return epoll_ctl(watcher.epoll_.get(), EPOLL_CTL_ADD, source.get(), &event) == 0;
  };
  watcher.epoll_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  watcher.timer_ = Descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
  if (!watcher.epoll_.valid() || !watcher.timer_.valid() || !add(watcher.timer_)) {
    return absl::ErrnoToStatus(errno, "cannot set up a timer");
  }
  if (use_inotify) {
    watcher.inotify_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    add(watcher.inotify_);
  }
  return watcher;
}

void Watcher::Watch(const std::string& directory, const std::string& key) {
  if (!inotify_.valid()) return;
  const int watch = inotify_add_watch(
      inotify_.get(), directory.c_str(),
      IN_MODIFY | IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF);
  if (watch >= 0) keys_[watch] = key;
}

// Setting the timer also clears it, so it is never read.
void Watcher::SetAlarm(absl::Duration from_now) {
  const itimerspec when{.it_value = absl::ToTimespec(std::max(from_now, absl::Nanoseconds(1)))};
  timerfd_settime(timer_.get(), 0, &when, nullptr);
}

bool Watcher::Drain(absl::FunctionRef<void(const Change&)> on_change) {
  if (!inotify_.valid()) return true;
  // One read, so that a flood of changes cannot keep us here. The rest keeps the descriptor ready.
  alignas(inotify_event) std::array<char, 65536> buffer;
  const ssize_t size = read(inotify_.get(), buffer.data(), buffer.size());
  bool is_complete = true;
  for (ssize_t at = 0; at < size;) {
    const auto& event = *reinterpret_cast<const inotify_event*>(&buffer[at]);
    at += static_cast<ssize_t>(sizeof(event) + event.len);
    is_complete &= (event.mask & IN_Q_OVERFLOW) == 0;
    const auto key = keys_.find(event.wd);
    if (key == keys_.end()) continue;
    on_change({key->second, event.len > 0 ? event.name : "", (event.mask & IN_MODIFY) != 0});
    if ((event.mask & IN_IGNORED) != 0) keys_.erase(key);
  }
  return is_complete;
}

}  // namespace graphtap
