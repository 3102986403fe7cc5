#include <iostream>

#include <absl/strings/str_replace.h>

#include "base/status.h"
#include "base/units.h"
#include "daemon/daemon.h"
#include "daemon/jobs/check_jobs.h"
#include "daemon/system/log.h"
#include "program/command.h"
#include "program/locations.h"

namespace graphtap {
namespace {

class DaemonProgram final : public Command {
 public:
  Help Describe() const override {
    return {"graphtapd",
            "Serves and runs tensor graphs, and records what they print, assert and fetch.",
            "graphtapd --model half=/models/half --logdir logs\n"
            "graphtapd --config conf/demo.toml"};
  }

  void Declare(Flags& flags) override {
    const auto set_address = [this](const std::string& text) {
      serve_.listen = text;
      return text.empty() ? absl::OkStatus() : ParseListenAddress(text).status();
    };
    flags.Option("--config", "FILE", config_path_,
                 "The TOML file that lists the jobs (" + config_path_ + ")");
    flags.Option("--model", "NAME=PATH", serve_.models,
                 "In place of a config, serve this model or directory of versions");
    flags.Option("--logdir", "DIR", serve_.logdir, "With --model: where the records go");
    flags.Parsed("--listen", "ADDRESS:PORT", set_address,
                 "With --model: where to answer (" + serve_.listen + ")");
    flags.Option("--token-file", "FILE", serve_.token_file,
                 "With --model: the token that callers must bring");
    flags.Option("--dashboard-token-file", "FILE", serve_.dashboard_token_file,
                 "With --model: another, for the page, its API and /metrics");
    flags.Choice("--auth", serve_.auth, {"token", "none"},
                 "With --model: none lets other machines in without a token");
    flags.Choice("--record-requests", serve_.record_requests, {"off", "status", "failures", "all"},
                 "With --model: the last two keep payloads, which replay needs (status)");
    DeclareRetention(flags);
    flags.Switch("--check", only_check_, "Check the config, load the models, and exit");
    flags.Exclude("--model", "--config");
    flags.Need("--model", "--logdir");
    for (const char* const name : {"--logdir", "--listen", "--token-file", "--dashboard-token-file",
                                   "--auth", "--record-requests"}) {
      flags.Need(name, "--model");
    }
  }

  absl::Status Run() override {
    const LogSession log;
    if (!only_check_) return RunDaemon([this] { return ReadConfig(); });

    ASSIGN_OR_RETURN(const Config config, ReadConfig());
    RETURN_IF_ERROR(CheckJobs(config));
    std::cout << (serve_.models.empty() ? config_path_ + ": " : "") << config.jobs.size()
              << " job(s), ready to run\n";
    return absl::OkStatus();
  }

 private:
  // Each of these flags sets the key of the same name in [retention].
  void DeclareRetention(Flags& flags) {
    const auto declare = [&](const std::string& key, bool is_size, const std::string& help) {
      const std::string name = "--retention-" + absl::StrReplaceAll(key, {{"_", "-"}});
      const auto set = [this, key, is_size](const std::string& text) {
        serve_.retention[key] = text;
        return is_size ? ParseBytes(text).status() : ParseDuration(text).status();
      };
      flags.Parsed(name, is_size ? "SIZE" : "DURATION", set, "With --model: " + help);
      flags.Need(name, "--model");
    };
    declare("max_bytes", true, "past this, delete the oldest records (no cap)");
    declare("min_free_bytes", true, "the same when the disk has less free");
    declare("max_age", false, "delete older records");
    declare("archive_after", false, "compress older records, which TensorBoard then misses");
    flags.Switch("--retention-archive-when-full", serve_.archive_when_full,
                 "With --model: to make room, compress old records before deleting any");
    flags.Need("--retention-archive-when-full", "--model");
  }

  absl::StatusOr<Config> ReadConfig() const {
    return serve_.models.empty() ? LoadConfig(config_path_) : MakeConfig(serve_);
  }

  std::string config_path_ = kInstalledConfig;
  ServeFlags serve_;
  bool only_check_ = false;
};

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) {
  graphtap::DaemonProgram program;
  return graphtap::RunProgram(program, graphtap::ErrorPrefix(), argc, argv);
}
