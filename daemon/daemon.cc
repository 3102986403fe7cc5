#include "daemon/daemon.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <spdlog/spdlog.h>

#include "base/status.h"
#include "base/text.h"
#include "daemon/job.h"

namespace graphtap {
namespace {

namespace asio = boost::asio;

absl::StatusOr<std::vector<Model>> LoadModels(const Config& config) {
  std::vector<Model> models;
  for (const JobConfig& job : config.jobs) {
    ASSIGN_OR_RETURN(Model model,
                     Within(job.where + ": job '" + job.name + "'", Model::Load(job.model)));
    if (!model.warning().empty()) spdlog::warn("job {}: {}", job.name, model.warning());
    models.push_back(std::move(model));
  }
  return models;
}

absl::StatusOr<std::unique_ptr<RunWriter>> OpenRun(const Config& config, const JobConfig& job) {
  WriterOptions options = config.writer;
  options.on_health_change = [&job](const absl::Status& health) {
    if (health.ok()) {
      spdlog::info("job {}: recording works again", job.name);
    } else {
      spdlog::error("job {}: cannot record: {}", job.name, EscapeControls(health.message()));
    }
  };
  return RunWriter::Open(JoinPath(config.logdir, job.name), std::move(options));
}

// Signals and the ends of jobs are handled on the thread that calls Run().
class Daemon {
 public:
  // A thread for each job, so that a slow step delays no other.
  explicit Daemon(const Config& config) : config_(config), steps_(config.jobs.size()) {}

  absl::Status Run() {
    for (const JobConfig& job : config_.jobs) {
      RETURN_IF_ERROR(RunWriter::CheckUnlocked(JoinPath(config_.logdir, job.name)));
    }
    ASSIGN_OR_RETURN(std::vector<Model> models, LoadModels(config_));
    for (size_t i = 0; i < models.size(); ++i) {
      ASSIGN_OR_RETURN(std::unique_ptr<RunWriter> run, OpenRun(config_, config_.jobs[i]));
      jobs_.push_back(std::make_unique<Job>(&config_.jobs[i], std::move(models[i]), std::move(run),
                                            config_.writer.durability, asio::make_strand(steps_)));
    }
    spdlog::info("recording {} job(s) in {}", jobs_.size(), config_.logdir);
    for (const std::unique_ptr<Job>& job : jobs_) {
      job->Start([this](const absl::Status& status) {
        asio::post(control_, [this, status] { OnFinished(status); });
      });
    }
    AwaitSignal();
    control_.run();
    steps_.join();
    return status_;
  }

 private:
  void AwaitSignal() {
    signals_.async_wait([this](const boost::system::error_code& error, int number) {
      if (error) return;
      if (number == SIGHUP) {
        spdlog::warn("ignoring SIGHUP; restart to load a changed config");
      } else {
        spdlog::info("stopping once the running steps finish; signal again to stop at once");
        signals_.remove(SIGINT);
        signals_.remove(SIGTERM);
        for (const std::unique_ptr<Job>& job : jobs_) job->Stop();
      }
      AwaitSignal();
    });
  }

  void OnFinished(const absl::Status& status) {
    status_.Update(status);
    if (++finished_ == jobs_.size()) control_.stop();
  }

  const Config& config_;
  asio::io_context control_{1};
  asio::signal_set signals_{control_, SIGINT, SIGTERM, SIGHUP};
  asio::thread_pool steps_;
  std::vector<std::unique_ptr<Job>> jobs_;
  size_t finished_ = 0;
  absl::Status status_;
};

}  // namespace

absl::Status CheckJobs(const Config& config) { return LoadModels(config).status(); }

absl::Status RunDaemon(const Config& config) { return Daemon(config).Run(); }

}  // namespace graphtap
