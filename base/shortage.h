// What happens when the system refuses memory or a thread, as under `ulimit -v` or a limit on
// tasks.
#pragma once

#include <atomic>
#include <new>
#include <system_error>
#include <thread>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/status/status.h>

namespace graphtap {

inline thread_local bool is_catching_shortage = false;
inline std::atomic<bool> has_a_thread_been_refused = false;

// Calls `work` and returns its Status or StatusOr. Returns RESOURCE_EXHAUSTED if `work` tried to
// start a thread and the system refused.
template <typename Work>
auto CatchRefusedThread(const Work& work) -> decltype(work()) try {
  return work();
} catch (const std::system_error& error) {
  if (error.code() != std::errc::resource_unavailable_try_again) throw;
  has_a_thread_been_refused = true;
  return absl::ResourceExhaustedError("the system refuses another thread");
}

// Like CatchRefusedThread, and also catches a failed allocation. Put it around work whose size is
// up to a user, and which leaves nothing half done if it is cut short.
template <typename Work>
auto CatchShortage(const Work& work) -> decltype(work()) try {
  const absl::Cleanup restore = [was_catching = std::exchange(is_catching_shortage, true)] {
    is_catching_shortage = was_catching;
  };
  return CatchRefusedThread(work);
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory");
}

// Runs work that is not worth a failure, such as a profile's. Returns false if it was cut short.
bool UnlessMemoryIsShort(const auto& work) {
  return CatchShortage([&] {
           work();
           return absl::OkStatus();
         })
      .ok();
}

// Makes a `std::thread` or a `std::jthread` run `work`.
template <typename Thread, typename Work>
absl::Status StartThread(Thread& thread, Work work) {
  return CatchShortage([&] {
    thread = Thread(std::move(work));
    return absl::OkStatus();
  });
}

// A large job can leave no memory for a small one on another thread, which has no way to fail. The
// large job is then about to fail itself, and to free what it took. So after this call an
// allocation outside CatchShortage waits for that, and throws only if no memory comes for a long
// time.
inline void WaitOutShortages() {
  std::set_new_handler([] {
    using Time = std::chrono::steady_clock;
    constexpr std::chrono::seconds kLongestWait(30);
    constexpr std::chrono::seconds kBetweenShortages(1);
    thread_local Time::time_point first_refusal;
    thread_local Time::time_point last_refusal;
    const Time::time_point now = Time::now();
    if (now - last_refusal > kBetweenShortages) first_refusal = now;
    last_refusal = now;
    if (is_catching_shortage || now - first_refusal > kLongestWait) throw std::bad_alloc();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
}

}  // namespace graphtap
