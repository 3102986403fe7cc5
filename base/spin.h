#pragma once

#include <chrono>
#include <thread>

namespace graphtap {

// Polls `is_ready` for up to `timeout`, and returns false if it never held. Use this for an event
// that usually comes sooner than a sleeping thread could be woken.
bool SpinUntil(std::chrono::microseconds timeout, const auto& is_ready) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!is_ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace graphtap
