#include "daemon/config.h"

#include <set>

#include <absl/strings/match.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/config_table.h"

namespace graphtap {
namespace {

constexpr uint64_t kMaxConfigBytes = kMiB;
constexpr size_t kMaxJobs = 256;  // Each has up to three threads and two open files.
constexpr uint64_t kMinSegmentBytes = kKiB;
constexpr uint64_t kMinBytesPerJob = 8 * kKiB;
constexpr size_t kMaxJobNameBytes = 255;

// It names a directory. "tfevents" would make TensorBoard take that for a segment.
bool IsValidJobName(const std::string& name) {
  return name.size() <= kMaxJobNameBytes && name[0] != '.' && !absl::StrContains(name, '/') &&
         !absl::StrContains(name, "tfevents") && EscapeControls(name) == name;
}

absl::StatusOr<JobConfig> ReadJob(ConfigTable& table, SessionOptions session,
                                  std::set<std::string>& names) {
  table.Require("name");
  table.Require("model");
  JobConfig job{.name = table.String("name").value_or("unnamed"), .where = table.Where()};
  if (!IsValidJobName(job.name)) {
    table.Reject("name",
                 R"(names a directory: up to 255 bytes, with no "/", leading "." or "tfevents")");
  }
  if (!names.insert(job.name).second)
    table.Reject("name", "another job is called '" + job.name + "'");

  ModelSpec& model = job.model;
  model.path = table.Resolve(table.String("model").value_or(""));
  for (const auto& [tensor, path] : table.StringMap("feeds"))
    model.feeds.push_back({tensor, table.Resolve(path)});
  model.fetches = table.Strings("fetch");
  model.targets = table.Strings("target");
  model.init = table.Strings("init");
  const absl::StatusOr<Device> device = ChooseDevice(table.String("device").value_or("cpu"));
  if (!device.ok()) table.Reject("device", device.status().message());
  model.session = std::move(session);
  model.session.device = device.value_or(Device::kCpu);

  job.every = table.Duration("every");
  job.steps = table.Count("steps");
  job.stop_on_error = table.Choice("on_error", {"continue", "stop"}) == 1;
  if (job.steps && !job.every)
    table.Reject("steps", R"(needs `every`; "0s" runs them back to back)");
  if (job.every && model.fetches.empty() && model.targets.empty()) {
    table.Reject("target", "a step would do nothing without a fetch or a target");
  }
  RETURN_IF_ERROR(table.Finish());
  return job;
}

absl::Status ReadRotation(ConfigTable table, WriterOptions& writer) {
  writer.max_segment_bytes = table.Bytes("max_bytes").value_or(writer.max_segment_bytes);
  if (writer.max_segment_bytes < kMinSegmentBytes) {
    table.Reject("max_bytes", "must be at least " + FormatBytes(kMinSegmentBytes));
  }
  writer.max_segment_age = table.Duration("max_age").value_or(writer.max_segment_age);
  if (writer.max_segment_age == absl::ZeroDuration())
    table.Reject("max_age", "must be more than zero");
  return table.Finish();
}

absl::Status ReadRetention(ConfigTable table, size_t jobs, RetentionOptions& retention) {
  retention.archive_after = table.Duration("archive_after");
  retention.max_age = table.Duration("max_age");
  if (retention.max_age == absl::ZeroDuration())
    table.Reject("max_age", "must be more than zero; leave it out to keep everything");
  retention.max_bytes = table.Bytes("max_bytes");
  if (retention.max_bytes && *retention.max_bytes < jobs * kMinBytesPerJob) {
    table.Reject("max_bytes", "must be at least " + FormatBytes(kMinBytesPerJob) + " for each job");
  }
  retention.min_free_bytes = table.Bytes("min_free_bytes");
  return table.Finish();
}

absl::StatusOr<Config> ReadConfig(ConfigTable table) {
  Config config;
  table.Require("logdir");
  config.logdir = table.Resolve(table.String("logdir").value_or(""));
  WriterOptions& writer = config.writer;
  if (const auto level = table.Choice("durability", {"buffered", "written", "synced"})) {
    writer.durability = static_cast<Durability>(*level);
  }
  writer.write_timeout = table.Duration("write_timeout").value_or(writer.write_timeout);
  writer.max_prints_per_second = table.Count("max_prints_per_second").value_or(0);
  SessionOptions session{.writable_directories = table.Strings("writable_directories")};
  for (std::string& directory : *session.writable_directories) directory = table.Resolve(directory);

  const ConfigTable rotation = table.Table("rotation");
  const ConfigTable retention = table.Table("retention");
  std::vector<ConfigTable> jobs = table.Tables("job");
  if (jobs.empty()) table.Reject("job", "there must be at least one [[job]]");
  if (jobs.size() > kMaxJobs)
    table.Reject("job", absl::StrCat("there can be at most ", kMaxJobs, " jobs"));
  RETURN_IF_ERROR(table.Finish());
  RETURN_IF_ERROR(ReadRotation(rotation, writer));
  RETURN_IF_ERROR(ReadRetention(retention, jobs.size(), config.retention));
  std::set<std::string> names;
  for (ConfigTable& job : jobs) {
    ASSIGN_OR_RETURN(config.jobs.emplace_back(), ReadJob(job, session, names));
  }
  return config;
}

}  // namespace

absl::StatusOr<Config> LoadConfig(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(LocalFileSystem(), path, kMaxConfigBytes));
  RETURN_IF_ERROR(Within(path, RefuseUtf16(text)));
  try {
    const toml::table table = toml::parse(text);
    return ReadConfig({&table, &path, ""});
  } catch (const toml::parse_error& error) {
    return InvalidArgument(path, ":", error.source().begin.line, ": ",
                           std::string(error.description()));
  }
}

}  // namespace graphtap
