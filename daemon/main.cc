#include <csignal>
#include <iostream>

#include <CLI/CLI.hpp>
#include <spdlog/async.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "base/status.h"
#include "base/text.h"
#include "daemon/daemon.h"

namespace graphtap {
namespace {

absl::Status Start(const std::string& config_path, bool only_check) {
  ASSIGN_OR_RETURN(const Config config, LoadConfig(config_path));
  if (!only_check) return RunDaemon(config);
  RETURN_IF_ERROR(CheckJobs(config));
  std::cout << config_path << ": " << config.jobs.size() << " job(s), ready to run\n";
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  CLI::App app("Runs graphs on a schedule, and records what they print, assert and fetch.",
               "graphtapd");
  std::string config_path;
  bool only_check = false;
  app.add_option("--config", config_path, "The TOML file that lists the jobs")
      ->required()
      ->type_name("FILE");
  app.add_flag("--check", only_check, "Check the config, load the models, and exit");
  app.set_version_flag("--version", "graphtapd " GRAPHTAP_VERSION);
  app.footer("Example:\n  graphtapd --config conf/demo.toml");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  // A closed log pipe or a file-size limit must not take the models down.
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  // Nor must a log that blocks: it has a thread of its own, and drops its oldest lines.
  constexpr size_t kQueuedLines = 2048;
  spdlog::init_thread_pool(kQueuedLines, 1);
  spdlog::set_default_logger(
      spdlog::create_async_nb<spdlog::sinks::stderr_color_sink_mt>("graphtapd"));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$: %v");
  const absl::Status status = Start(config_path, only_check);
  spdlog::shutdown();
  if (status.ok()) return 0;
  std::cerr << EscapeControls(status.ToString()) << '\n';
  return 1;
}

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) try {
  return graphtap::Main(argc, argv);
} catch (const std::exception& error) {
  std::cerr << "INTERNAL: " << error.what() << '\n';
  return 1;
}
