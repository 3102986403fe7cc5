#include "daemon/daemon.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <spdlog/spdlog.h>

#include "base/status.h"
#include "daemon/job.h"
#include "daemon/throttled_log.h"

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

absl::StatusOr<std::unique_ptr<RunWriter>> OpenRun(const Config& config, const JobConfig& job,
                                                   Retention& retention) {
  WriterOptions options = config.writer;
  options.retention = &retention;
  options.on_health_change = [&job,
                              log = std::make_shared<ThrottledLog>()](const absl::Status& health) {
    if (health.ok()) {
      log->Write(spdlog::level::info, absl::StrCat("job ", job.name, ": recording works again"));
    } else {
      log->Write(spdlog::level::err,
                 absl::StrCat("job ", job.name, ": recording: ", health.message()));
    }
  };
  return RunWriter::Open(JoinPath(config.logdir, job.name), options);
}

RetentionOptions WithLogging(RetentionOptions options) {
  options.on_delete = [log = std::make_shared<ThrottledLog>()](const std::string& path,
                                                               absl::string_view reason) {
    log->Write(spdlog::level::info, absl::StrCat("retention: deleted ", path, " for ", reason));
  };
  options.on_error = [log = std::make_shared<ThrottledLog>()](const absl::Status& status) {
    log->Write(spdlog::level::err, absl::StrCat("retention: ", status.message()));
  };
  return options;
}

// Signals and the ends of jobs are handled on the thread that calls Run().
class Daemon {
 public:
  // A thread for each job, so that a slow step delays no other.
  explicit Daemon(const Config& config)
      : config_(config),
        retention_(config.logdir, WithLogging(config.retention)),
        steps_(config.jobs.size()) {}

  absl::Status Run() {
    for (const JobConfig& job : config_.jobs) {
      RETURN_IF_ERROR(RunWriter::CheckUnlocked(JoinPath(config_.logdir, job.name)));
    }
    ASSIGN_OR_RETURN(std::vector<Model> models, LoadModels(config_));
    for (size_t i = 0; i < models.size(); ++i) {
      ASSIGN_OR_RETURN(std::unique_ptr<RunWriter> run,
                       OpenRun(config_, config_.jobs[i], retention_));
      jobs_.push_back(std::make_unique<Job>(&config_.jobs[i], std::move(models[i]), std::move(run),
                                            config_.writer.durability, asio::make_strand(steps_)));
    }
    spdlog::info("recording {} job(s) in {}", jobs_.size(), config_.logdir);
    for (const std::unique_ptr<Job>& job : jobs_) {
      job->Start([this](const absl::Status& status) {
        asio::post(control_, [this, status] { OnFinished(status); });
      });
    }
    retention_.StartSweeping();
    AwaitSignal();
    control_.run();
    steps_.join();
    // Jobs that ran to their end leave a tidy logdir. A signal asks for a quick exit.
    if (!was_signalled_) {
      signals_.clear();
      retention_.Sweep();
    }
    return status_;
  }

 private:
  void AwaitSignal() {
    signals_.async_wait([this](const boost::system::error_code& error, int number) {
      if (error) return;
      if (number == SIGHUP) {
        spdlog::warn("ignoring SIGHUP; restart to load a changed config");
      } else {
        spdlog::info("stopping once running steps are done and written; signal again to stop now");
        was_signalled_ = true;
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
  Retention retention_;
  asio::io_context control_{1};
  asio::signal_set signals_{control_, SIGINT, SIGTERM, SIGHUP};
  asio::thread_pool steps_;
  std::vector<std::unique_ptr<Job>> jobs_;
  size_t finished_ = 0;
  bool was_signalled_ = false;
  absl::Status status_;
};

}  // namespace

absl::Status CheckJobs(const Config& config) {
  for (const JobConfig& job : config.jobs) {
    // The holder may be the daemon that this config is about to replace.
    absl::Status status = RunWriter::CheckUnlocked(JoinPath(config.logdir, job.name));
    if (!status.ok() && !absl::IsUnavailable(status)) return status;
  }
  return LoadModels(config).status();
}

absl::Status RunDaemon(const Config& config) { return Daemon(config).Run(); }

}  // namespace graphtap
