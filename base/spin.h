#pragma once

#include <chrono>
#include <thread>

namespace graphtap {

// For what usually comes sooner than a sleeping thread would wake. Returns false if it did not.
bool SpinUntil(std::chrono::microseconds patience, const auto& is_ready) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!is_ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace graphtap
