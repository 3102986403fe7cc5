#pragma once

#include <filesystem>

#include <absl/strings/match.h>

#include "daemon/config/config.h"
#include "daemon/versions/version_set.h"
#include "tests/daemon/fake_exchange.h"
#include "tests/support/doubler.h"
#include "tests/support/fakes.h"
#include "tests/support/logs.h"

namespace graphtap {

inline constexpr const char* kServes = "serve = true\noutputs = { y = 'y' }\n";
inline constexpr const char* kStepsHourly = "every = '1h'\nfetch = 'two'\n";

// A directory with version 1 of the model "doubler", and a clock that moves only when it is told
// to.
class DaemonFixture : public testing::Test {
 protected:
  DaemonFixture() { AddVersion(1); }

  void AddVersion(int number, const std::string& graph = kDoublerGraph) {
    const std::string version = dir / absl::StrCat("doubler/", number);
    Must(LocalFileSystem().CreateDirectories(version));
    Must(WriteFile(LocalFileSystem(), version + "/saved_model.pbtxt",
                   "meta_graphs { meta_info_def { tags: 'serve' } graph_def {" + graph + "} }"));
  }

  static std::string JobText(const std::string& name, const std::string& settings) {
    return "[[job]]\nname = '" + name + "'\nmodel = 'doubler'\n" + settings;
  }

  // A long write_timeout keeps a busy machine from letting a reply overtake its record.
  Config ConfigOf(const std::string& text) {
    Must(WriteFile(LocalFileSystem(), dir / "c.toml",
                   "logdir = 'logs'\nwrite_timeout = '1m'\n" + text));
    return Must(LoadConfig(dir / "c.toml"));
  }

  // The lines of ReadAll() that contain `text`.
  std::vector<std::string> Recorded(const std::string& text) {
    std::vector<std::string> lines = ReadAll(dir / "logs").lines;
    std::erase_if(lines, [&](const std::string& line) { return !absl::StrContains(line, text); });
    return lines;
  }

  const TempDir dir;
  FakeClock clock;
};

// Adds the services that a supervisor would give a job. What is posted to the loop runs at once.
class JobFixture : public DaemonFixture {
 protected:
  void Advance(absl::Duration time) {
    clock.Advance(time);
    scheduler.OnClockMoved();
  }

  Scheduler scheduler{8, &clock};
  LastExit last_exit;
  const std::unique_ptr<InFlight> in_flight = Must(InFlight::Open("", 64, &clock, last_exit));
  std::atomic<bool> is_stopping = false;
  JobServices services{&clock,          &scheduler,
                       in_flight.get(), &is_stopping,
                       [] {},           [](const std::function<void()>& action) { action(); }};
};

// Adds what a job would give its queue or its runner.
class ServingFixture : public JobFixture {
 protected:
  void Load(const std::string& settings) {
    const Config config = ConfigOf(JobText("a", kServes + settings));
    versions = std::make_unique<VersionSet>(config.jobs[0]);
    for (const absl::Status& error : versions->Refresh(services).errors) Must(error);
    context = std::make_unique<JobContext>("a", services, /*must_sync=*/false);
    context->run = Must(RunWriter::Open(dir / "logs/a", config.writer.ToOptions()));
  }

  FakeRequest Arrive(std::string id, std::vector<float> values, FakeExchange::Hooks hooks = {}) {
    FakeRequest fake = MakeFakeRequest(std::move(id), std::move(values), std::move(hooks));
    fake.request->job = versions->job();
    fake.request->version = versions->Latest();
    fake.request->arrived_at = clock.Elapsed();
    return fake;
  }

  std::unique_ptr<VersionSet> versions;
  std::unique_ptr<JobContext> context;
};

}  // namespace graphtap
