#pragma once

#include <memory>
#include <vector>

#include "daemon/serving/shadow.h"

namespace graphtap {

// A job's shadow, and earlier ones that are still stopping. On a busy machine a shadow's thread can
// go long without a core, and a reload does not wait for that. For the control thread.
class JobShadows {
 public:
  // Returns the shadow that `job` asks for, or null.
  std::shared_ptr<Shadow> Use(const std::shared_ptr<const JobConfig>& job, JobContext* context) {
    if (job == job_) return current_;
    job_ = job;
    if (current_ != nullptr) {
      current_->BeginStop();
      stopping_.push_back(std::move(current_));
    }
    if (job != nullptr && job->shadow) current_ = std::make_shared<Shadow>(job, context);
    return current_;
  }

  void Poll() {
    if (current_ != nullptr) current_->Poll();
    std::erase_if(stopping_, [](const auto& shadow) { return shadow->has_stopped(); });
  }

  void StopAll() {
    Use(nullptr, nullptr);
    for (const auto& shadow : std::exchange(stopping_, {})) shadow->Stop();
  }

 private:
  std::shared_ptr<const JobConfig> job_;
  std::shared_ptr<Shadow> current_;
  std::vector<std::shared_ptr<Shadow>> stopping_;
};

}  // namespace graphtap
