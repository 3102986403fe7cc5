#include <iostream>
#include <set>

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include "base/status.h"
#include "base/units.h"
#include "daemon/config/serve_flags.h"
#include "daemon/daemon.h"
#include "daemon/jobs/check_jobs.h"
#include "daemon/protocols/grpc_api/grpc_server.h"
#include "daemon/system/log.h"
#include "program/command.h"
#include "program/locations.h"
#include "proto/tap_text.h"

namespace graphtap {
namespace {

class DaemonProgram final : public Command {
 public:
  // Removes the `arguments` that are not for Declare()'s flags.
  explicit DaemonProgram(std::vector<char*>& arguments)
      : is_bare_(arguments.size() == 1 ||
                 (arguments.size() == 2 && arguments[1] == absl::string_view("--check"))),
        serve_{.tensorflow_serving = TensorFlowServingFlags::Take(arguments)} {}

  Help Describe() const override {
    return {"graphtapd",
            "Serves and runs tensor graphs, and records what they print, assert and fetch.",
            "graphtapd --model half=/models/half --logdir logs\n"
            "graphtapd --model-repository /models --logdir logs\n"
            "graphtapd --port=8500 --model_name=half --model_base_path=/models/half --auth none\n"
            "graphtapd --config conf/demo.toml",
            TensorFlowServingFlags::Describe()};
  }

  void Declare(Flags& flags) override {
    flags.Option("--config", "FILE", config_path_,
                 absl::StrCat("The TOML file that lists the jobs (", kInstalledConfig, ")"));
    flags.RefuseEmpty("--config");
    flags.Switch("--check", only_check_, "Check the config, load the models, and exit");
    flags.Option("--model", "NAME=PATH", serve_.models,
                 "In place of a config, serve this model or directory of versions");
    flags.Option("--model-repository", "DIR", serve_.repositories,
                 "In place of a config, serve each model of a Triton repository");
    flags.Switch("--print-config", prints_config_,
                 "With no config: do as --check does, and print the flags as TOML");
    flags.Option("--logdir", "DIR", serve_.logdir, "With no config: where the records go");
    DeclareRecording(flags);
    DeclareWatching(flags);
    DeclareNetwork(flags);
    DeclareRetention(flags);
    flags.Need("--model", "--logdir");
    for (const char* const name : {"--model", "--model-repository", "--print-config", "--logdir"})
      flags.Exclude(name, "--config");
  }

  absl::Status Run() override {
    const LogSession log;
    RETURN_IF_ERROR(ChooseSource());
    if (!only_check_ && !prints_config_) return RunDaemon([this] { return ReadConfig(); });

    ASSIGN_OR_RETURN(const Config config, ReadConfig());
    if (prints_config_) std::cout << toml_ << "\n";
    RETURN_IF_ERROR(CheckJobs(config));
    std::cout << (prints_config_ ? "# " : "") << (config_path_.empty() ? "" : config_path_ + ": ")
              << config.jobs.size() << " job(s), ready to run\n";
    return absl::OkStatus();
  }

 private:
  void DeclareRecording(Flags& flags) {
    const auto parse_share = [](const std::string& text) -> absl::StatusOr<double> {
      if (double share = 0; absl::SimpleAtod(text, &share) && share >= 0 && share <= 1)
        return share;
      return InvalidArgument("'", text, "' is not from 0 to 1");
    };
    const auto set_slow = [this](const std::string& text) {
      serve_.job_texts["slow_after"] = text;
      return ParsePositiveDuration(text).status();
    };
    flags.Choice("--record-requests", serve_.job_texts["record_requests"],
                 {"off", "status", "failures", "all"},
                 "With no config: the last two keep payloads, which replay needs (status)");
    flags.Parsed("--sample-requests", "SHARE", serve_.sample_requests, parse_share,
                 "With no config: with failures, also keep this share of the other payloads");
    flags.Option("--omit-input", "KEY", serve_.job_lists["omit_inputs"],
                 "With no config: leave this input out of payloads");
    flags.Option("--record-header", "NAME", serve_.job_lists["record_headers"],
                 "With no config: keep this header in a request's records");
    flags.Parsed("--slow-after", "DURATION", set_slow,
                 "With no config: a request that takes longer counts as slow (1s)");
    for (const char* const name : {"--record-requests", "--sample-requests", "--omit-input",
                                   "--record-header", "--slow-after"})
      flags.Exclude(name, "--config");
  }

  void DeclareWatching(Flags& flags) {
    const auto set_range = [this](const std::string& text) {
      serve_.tap_texts["range"] = text;
      return ParseTapBounds(text).status();
    };
    flags.Choice("--check-outputs", serve_.job_texts["check_outputs"], {"off", "nan", "nonfinite"},
                 "With no config: which values in an output are recorded as a failure (nonfinite)");
    flags.Choice("--check-numerics", serve_.job_texts["check_numerics"], {"off", "record", "fail"},
                 "With no config: check every op of every step, and go on or fail (off)");
    flags.Switch("--black-box", serve_.black_box,
                 "With no config: keep what it takes to replay a step that fails or makes a NaN");
    flags.Option("--tap", "TENSOR", serve_.taps,
                 "With no config: an inner tensor, or a pattern, to record for as long as it runs");
    flags.Choice("--tap-as", serve_.tap_texts["as"], {kTapForms.begin(), kTapForms.end()},
                 "What the taps record (statistics)");
    flags.Count("--tap-every", serve_.tap_every, 1, std::numeric_limits<int64_t>::max(),
                "The taps record in every Nth step (1)");
    flags.Parsed("--tap-range", "LOW:HIGH", set_range,
                 "The taps record an assert if an element is outside it");
    flags.Switch("--tap-fail", serve_.tap_fails, "Also fail the step if an element is outside it");
    flags.Option("--profile-every", "DURATION", serve_.job_texts["profile_every"],
                 "With no config: how often to record the profiles that drift compares (10m)");
    flags.Need("--tap-fail", "--tap-range");
    for (const char* const name : {"--tap-as", "--tap-every", "--tap-range"})
      flags.Need(name, "--tap");
    for (const char* const name :
         {"--check-outputs", "--check-numerics", "--black-box", "--tap", "--profile-every"})
      flags.Exclude(name, "--config");
  }

  void DeclareNetwork(Flags& flags) {
    const auto declare_address = [&](const char* name, std::optional<std::string>& address,
                                     const char* help) {
      const auto set = [&address](const std::string& text) {
        address = text;
        return text.empty() ? absl::OkStatus() : ParseListenAddress(text).status();
      };
      flags.Parsed(name, "ADDRESS:PORT", set, absl::StrCat("With no config: ", help));
      flags.Exclude(name, "--config");
    };
    const auto declare_file = [&](const char* name, std::string& path, const char* help) {
      flags.Option(name, "FILE", path, absl::StrCat("With no config: ", help));
      flags.Exclude(name, "--config");
    };
    declare_address("--listen", serve_.listen, "where to answer HTTP (127.0.0.1:8501)");
    declare_address("--grpc-listen", serve_.grpc_listen, "where to answer gRPC");
    declare_file("--token-file", serve_.token_file, "the token that callers must bring");
    declare_file("--dashboard-token-file", serve_.dashboard_token_file,
                 "another, for the page, its API and /metrics");
    flags.Choice("--auth", serve_.auth, {"token", "none"},
                 "With no config: none lets other machines in without a token");
    flags.Exclude("--auth", "--config");
    declare_file("--tls-certificate-file", serve_.certificate_file,
                 "speak TLS with this certificate");
    declare_file("--tls-key-file", serve_.key_file, "the certificate's private key");
    declare_file("--tls-client-ca-file", serve_.client_ca_file,
                 "let in only clients with a certificate that one of these signed");
    for (const char* const name :
         {"--tls-certificate-file", "--tls-key-file", "--tls-client-ca-file"})
      flags.RefuseEmpty(name);
  }

  // Each of these flags sets the key of the same name in [retention].
  void DeclareRetention(Flags& flags) {
    const auto declare = [&](const std::string& key, bool is_size, const std::string& help) {
      const std::string name = "--retention-" + absl::StrReplaceAll(key, {{"_", "-"}});
      const auto set = [this, key, is_size](const std::string& text) {
        serve_.retention[key] = text;
        return is_size ? ParseBytes(text).status() : ParseDuration(text).status();
      };
      flags.Parsed(name, is_size ? "SIZE" : "DURATION", set, "With no config: " + help);
      flags.Exclude(name, "--config");
    };
    declare("max_bytes", true, "past this, delete the oldest records (no cap)");
    declare("min_free_bytes", true, "the same when the disk has less free");
    declare("max_age", false, "delete older records");
    declare("payload_max_age", false, "erase older payloads, and upload none");
    declare("archive_after", false, "compress older records, which TensorBoard then misses");
    flags.Switch("--retention-archive-when-full", serve_.archive_when_full,
                 "With no config: to make room, compress old records before deleting any");
    flags.Exclude("--retention-archive-when-full", "--config");
  }

  // Afterwards `config_path_` is empty if the flags stand in for a config.
  absl::Status ChooseSource() {
    std::optional<TensorFlowServingFlags>& theirs = serve_.tensorflow_serving;
    if (!config_path_.empty() || !serve_.models.empty() || !serve_.repositories.empty()) {
      if (!theirs) return absl::OkStatus();
      return WrongUsage(
          "TensorFlow Serving's flags do not go with --config, --model or --model-repository.");
    }
    TensorFlowServingFlags flags = theirs.value_or(TensorFlowServingFlags());
    const bool prefers_config = is_bare_ && LocalFileSystem().Stat(kInstalledConfig).ok();
    if (!prefers_config && flags.AddImageDefaults()) {
      Log(Severity::kInfo,
          "MODEL_NAME is set, so the defaults are those of TensorFlow Serving's image");
      theirs = std::move(flags);
    } else if (is_bare_) {
      config_path_ = kInstalledConfig;
    } else if (!theirs) {
      return WrongUsage(
          "Say what to serve, with --model, --model-repository or --model_base_path.");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Config> ReadConfig() {
    if (!config_path_.empty()) return LoadConfig(config_path_);
    ConfigDraft draft(/*has_absolute_paths=*/prints_config_);
    RETURN_IF_ERROR(serve_.Translate(draft));
    for (const std::string& name : draft.ignored) {
      if (named_as_ignored_.insert(name).second)
        Log(Severity::kWarning, name + " has no meaning in graphtap, and is ignored");
    }
    toml_ = draft.ToToml();
    return ParseConfig(toml_);
  }

  const bool is_bare_;  // The command line leaves everything to the defaults.
  std::string config_path_;
  ServeFlags serve_;
  bool only_check_ = false;
  bool prints_config_ = false;
  std::set<std::string> named_as_ignored_;
  std::string toml_;  // What the flags last gave.
};

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) {
  graphtap::GrpcServer::PrepareEnvironment();
  std::vector<char*> arguments(argv, argv + argc);
  graphtap::DaemonProgram program(arguments);
  return graphtap::RunProgram(program, graphtap::ErrorPrefix(), static_cast<int>(arguments.size()),
                              arguments.data());
}
