#include "daemon/config/job_config.h"

#include <absl/hash/hash.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/config/trial_config.h"
#include "daemon/config/triton.h"
#include "daemon/system/log.h"
#include "graphtap/base/file_system.h"
#include "graphtap/store/object_store.h"
#include "program/config_table.h"
#include "proto/crc32c.h"
#include "proto/request_context.h"
#include "recorder/tap_settings.h"
#include "runtime/kernels/state/vocabulary.h"
#include "store/object_name.h"

namespace graphtap {
namespace {

constexpr size_t kMaxJobNameBytes = 255;
constexpr int64_t kMaxThreads = 4096;
constexpr uint64_t kDefaultBlackBoxBytes = 16 * kMiB;
constexpr uint64_t kMaxBlackBoxBytes = 512 * kMiB;
constexpr int64_t kMaxBlackBoxSteps = 1000;

// A job's name is that of a directory. "tfevents" would make TensorBoard take that for a segment.
bool IsValidJobName(const std::string& name) {
  return name.size() <= kMaxJobNameBytes && name[0] != '.' && !absl::StrContains(name, '/') &&
         !absl::StrContains(name, "tfevents") && EscapeControls(name) == name;
}

ModelSpec ReadModel(ConfigTable& table, SessionOptions session) {
  ModelSpec model;
  model.path = table.Resolve(table.String("model").value_or(""));
  model.signature = table.String("signature").value_or("");
  model.tags = table.Strings("tags");
  for (const auto& [tensor, path] : table.StringMap("feeds"))
    model.feeds.push_back({tensor, table.Resolve(path)});
  model.fetches = table.Strings("fetch");
  model.targets = table.Strings("target");
  model.init = table.Strings("init");
  model.step_timeout = table.PositiveDuration("step_timeout").value_or(model.step_timeout);
  model.session = std::move(session);
  model.session.threads = static_cast<int>(table.Count("threads", kMaxThreads).value_or(0));
  model.session.max_step_bytes =
      table.Bytes("max_step_bytes").value_or(model.session.max_step_bytes);
  return model;
}

void ReadBucket(ConfigTable& table, const std::string& state_directory, JobConfig& job) {
  const std::string url = table.String("model").value_or("");
  if (!IsStoreUrl(url)) return;
  const absl::StatusOr<ObjectName> name = ObjectName::Parse(url);
  if (!name.ok()) return table.Reject("model", name.status().message());
  job.bucket = {name->ToString()};
  // While the store is down, a copy must not be taken for that of another address.
  job.SetBucketCache(JoinPath(state_directory, absl::StrCat("bucket-cache/", job.name, "/",
                                                            absl::Hex(Crc32c(job.bucket->url)))));
  job.versions.poll_every = absl::Seconds(10);  // A store charges for each listing.
}

// What a Triton model's config.pbtxt says takes the place of the defaults of the job's other keys.
void ReadLayout(ConfigTable& table, JobConfig& job, ServingConfig& serving) {
  const std::optional<size_t> layout = table.Choice("layout", {"plain", "triton"});
  const bool is_triton = layout ? layout == 1 : !job.bucket && HasTritonConfig(job.model.path);
  if (!is_triton || !table.status().ok()) return;
  if (const absl::Status status = ApplyTritonConfig(job, serving); !status.ok())
    table.Reject("model", status.message());
}

void ReadDevice(ConfigTable& table, JobConfig& job) {
  const std::string name = table.String("device").value_or("cpu");
  std::string fallback;
  const absl::StatusOr<Device> device = ChooseDevice(name, &fallback);
  if (!fallback.empty()) Log(Severity::kWarning, table.Where() + ": " + fallback);
  if (!device.ok()) table.Reject("device", device.status().message());
  job.model.session.device = device.value_or(Device::kCpu);
  job.model.session.allow_tf32 = table.Bool("tf32").value_or(false);
  job.model.session.allow_bfloat16 = table.Choice("precision", {"float32", "bfloat16"}) == 1;
  job.compares_with_cpu = table.Bool("compare_with_cpu").value_or(true);
  job.may_use_cpu = absl::EqualsIgnoreCase(name, "auto");
}

absl::StatusOr<Tap> ReadTap(ConfigTable& table) {
  table.Require("tensor");
  Tap tap{.tensor = table.String("tensor").value_or("")};
  tap.as =
      static_cast<Tap::As>(table.Choice("as", {kTapForms.begin(), kTapForms.end()}).value_or(0));
  tap.every = table.Count("every").value_or(1);
  tap.max_bytes = table.Bytes("max_bytes").value_or(tap.max_bytes);
  if (const absl::Status status = CheckTap(tap); !status.ok())
    table.Reject("max_bytes", status.message());
  if (table.Has("range")) {
    const absl::StatusOr<Tap::Range> range =
        ParseRange(table.IsList("range") ? absl::StrJoin(table.Numbers("range"), ":")
                                         : table.String("range").value_or(""));
    if (range.ok()) tap.range = *range;
    if (!range.ok()) table.Reject("range", range.status().message());
  }
  tap.fails = table.Bool("fail").value_or(false);
  if (tap.fails && !table.Has("range")) table.Reject("fail", "needs a range");
  RETURN_IF_ERROR(table.Finish());
  return tap;
}

absl::Status ReadWatching(ConfigTable& table, ModelSpec& model) {
  for (ConfigTable& tap : table.TablesOrStrings("taps", "tensor")) {
    ASSIGN_OR_RETURN(model.taps.emplace_back(), ReadTap(tap));
  }
  if (model.taps.size() > kMaxTapsOfAJob)
    table.Reject("taps", absl::StrCat("can list at most ", kMaxTapsOfAJob));
  model.check_numerics = static_cast<NumericsCheck>(
      table.Choice("check_numerics", {"off", "record", "fail"}).value_or(0));
  model.check_outputs = static_cast<OutputCheck>(
      table.Choice("check_outputs", {"off", "nan", "nonfinite"}).value_or(2));
  for (const std::string& key : table.Strings("omit_inputs"))
    model.payload_rules.omitted.insert(key);
  model.runs_pruned = table.Bool("run_pruned").value_or(false);
  if (table.IsText("black_box")) {
    model.black_box_bytes = table.Bytes("black_box").value_or(0);
  } else if (table.Bool("black_box").value_or(false)) {
    model.black_box_bytes = kDefaultBlackBoxBytes;
  }
  if (model.black_box_bytes > kMaxBlackBoxBytes)
    table.Reject("black_box", "must be at most " + FormatBytes(kMaxBlackBoxBytes));
  model.black_box_steps =
      table.Count("black_box_steps", kMaxBlackBoxSteps).value_or(model.black_box_steps);
  return absl::OkStatus();
}

absl::Status ReadVersions(ConfigTable& table, VersionPolicy& policy) {
  if (table.Has("versions")) policy.listed.clear();
  if (table.IsList("versions")) {
    policy.listed = table.Integers("versions");
    if (policy.listed.empty()) table.Reject("versions", "must list at least one");
  } else if (table.IsText("versions")) {
    policy.latest = table.Choice("versions", {"latest", "all"}) == 1 ? SIZE_MAX : 1;
  } else {
    policy.latest = table.Count("versions").value_or(policy.latest);
  }
  policy.poll_every = table.Duration("poll_every").value_or(policy.poll_every);
  ConfigTable labels = table.Table("labels");
  for (const absl::string_view label : labels.Keys()) {
    const std::vector<int64_t> versions = labels.Integers(label);
    if (versions.size() != 1) labels.Reject(label, "must be one version's number");
    if (!versions.empty()) policy.labels[std::string(label)] = versions[0];
  }
  return labels.Finish();
}

std::vector<std::string> ReadRecordedHeaders(ConfigTable& table) {
  constexpr std::array<absl::string_view, 3> kCredentials = {"authorization", "proxy-authorization",
                                                             "cookie"};
  const auto is_in_name = [](char byte) {
    return absl::ascii_isgraph(byte) && byte != ':' && byte != '=';
  };
  std::vector<std::string> names = table.Strings("record_headers");
  if (names.size() > kMaxRecordedHeaders)
    table.Reject("record_headers", absl::StrCat("can list at most ", kMaxRecordedHeaders));
  for (std::string& name : names) {
    absl::AsciiStrToLower(&name);
    if (!std::ranges::all_of(name, is_in_name))
      table.Reject("record_headers", "'" + name + "' is not the name of a header");
    if (std::ranges::count(kCredentials, absl::string_view(name)) > 0)
      table.Reject("record_headers", "'" + name + "' holds credentials, which are never recorded");
  }
  return names;
}

std::optional<ServingConfig> ReadServing(ConfigTable& table, ServingConfig serving) {
  using Recording = ServingConfig::Recording;
  const bool serves = table.Bool("serve").value_or(false);
  serving.inputs = table.StringMap("inputs");
  serving.outputs = table.StringMap("outputs");
  serving.warms_up = table.Bool("warm_up").value_or(true);
  serving.timeout = table.PositiveDuration("request_timeout").value_or(serving.timeout);
  serving.grpc_timeout = table.PositiveDuration("grpc_timeout").value_or(serving.timeout);
  serving.max_queued =
      table.Count("max_queued_requests", kMaxQueuedRequests).value_or(serving.max_queued);
  if (table.IsText("record_requests")) {
    serving.recording = static_cast<Recording>(
        table.Choice("record_requests", {"off", "status", "failures", "all"}).value_or(0));
  } else if (const std::optional<bool> all = table.Bool("record_requests")) {
    serving.recording = *all ? Recording::kAll : Recording::kOff;
  }
  serving.recorded_headers = ReadRecordedHeaders(table);
  serving.slow_after = table.PositiveDuration("slow_after").value_or(serving.slow_after);
  serving.sample = table.Number("sample_requests").value_or(0);
  if (serving.sample < 0 || serving.sample > 1)
    table.Reject("sample_requests", "must be from 0 to 1");
  if (serving.sample > 0 && serving.recording != Recording::kFailures)
    table.Reject("sample_requests", R"(needs record_requests = "failures")");
  serving.max_batch_rows =
      table.Count("max_batch_size", kMaxQueuedRequests).value_or(serving.max_batch_rows);
  serving.batch_wait = table.Duration("batch_wait").value_or(serving.batch_wait);
  if (serving.batch_wait > kMaxBatchWait) table.Reject("batch_wait", "must be at most 1s");
  if (serves) return serving;
  for (const absl::string_view key :
       {"inputs", "outputs", "max_batch_size", "omit_inputs", "record_headers"}) {
    if (table.Has(key) && !table.Has("serve")) table.Reject(key, "needs serve = true");
  }
  return std::nullopt;
}

std::optional<CheckpointConfig> ReadCheckpointing(ConfigTable& table, const JobConfig& job,
                                                  const std::string& state_directory) {
  CheckpointConfig checkpoint{.directory = JoinPath(state_directory, "checkpoints/" + job.name)};
  checkpoint.every = table.PositiveDuration("checkpoint_every").value_or(checkpoint.every);
  checkpoint.steps = table.Count("checkpoint_steps");
  checkpoint.adopts = table.Bool("adopt_checkpoint").value_or(false);
  const bool is_implied = job.infeed || checkpoint.steps || table.Has("checkpoint_every");
  if (!table.Bool("checkpoint").value_or(is_implied)) return std::nullopt;
  if (!job.every) table.Reject("checkpoint", "needs steps to follow: set `every` or an infeed");
  return checkpoint;
}

void ReadProfiling(ConfigTable& table, JobConfig& job) {
  job.model.profiling = {.has_ports = table.Bool("profile").value_or(job.serving || job.streams()),
                         .keeps_words = table.Bool("profile_words").value_or(false)};
  job.profile_every = table.PositiveDuration("profile_every").value_or(job.profile_every);
  if (job.profile_every < absl::Seconds(1)) table.Reject("profile_every", "must be at least 1s");
}

void ReadSchedule(ConfigTable& table, JobConfig& job) {
  job.every = table.Duration("every");
  if (job.streams() && !job.every) job.every = absl::ZeroDuration();
  job.steps = table.Count("steps");
  job.stop_on_error = table.Choice("on_error", {"continue", "stop"}).value_or(job.streams()) == 1;
  if (job.steps && !job.every)
    table.Reject("steps", R"(needs `every`; "0s" runs them back to back)");
  if (job.every && job.model.fetches.empty() && job.model.targets.empty() &&
      job.model.signature.empty()) {
    table.Reject("target", "a step would do nothing without a fetch or a target");
  }
  const bool uses_queues = (job.infeed && !job.infeed->enqueue.empty()) ||
                           (job.outfeed && !job.outfeed->dequeue.empty());
  if (uses_queues && !job.stop_on_error)
    table.Reject("on_error",
                 R"(must be "stop": a failed step leaves the graph's queues out of step)");
}

// Hashes the vocabulary files, so that a reload sees an edited word as a change to the job. A file
// that cannot be read is reported when the job is loaded.
std::string DigestVocabularies(const InfeedConfig& infeed) {
  std::string digest;
  for (const ColumnConfig& column : infeed.columns) {
    if (column.vocabulary_file.empty()) continue;
    const auto words = ReadFeatureVocabulary(column.vocabulary_file);
    absl::StrAppend(&digest, "\n", words.ok() ? absl::HashOf(*words) : 0);
  }
  return digest;
}

}  // namespace

absl::Status JobConfig::Locate(const absl::Status& error) const {
  return Within(where + ": job '" + name + "'", error);
}

absl::StatusOr<JobConfig> ReadJob(ConfigTable& table, SessionOptions session,
                                  const std::string& state_directory) {
  table.Require("name");
  table.Require("model");
  JobConfig job{.name = table.String("name").value_or("unnamed"),
                .where = table.Where(),
                .text = table.Text() + absl::StrJoin(*session.writable_directories, "\n")};
  if (!IsValidJobName(job.name)) {
    table.Reject("name",
                 R"(names a directory: up to 255 bytes, with no "/", leading "." or "tfevents")");
  }
  job.model = ReadModel(table, std::move(session));
  ReadBucket(table, state_directory, job);
  ServingConfig serving_defaults;
  ReadLayout(table, job, serving_defaults);
  ReadDevice(table, job);
  RETURN_IF_ERROR(ReadWatching(table, job.model));
  RETURN_IF_ERROR(ReadVersions(table, job.versions));
  job.serving = ReadServing(table, std::move(serving_defaults));
  ASSIGN_OR_RETURN(job.infeed, ReadInfeed(table));
  ASSIGN_OR_RETURN(job.outfeed, ReadOutfeed(table));
  ReadSchedule(table, job);
  job.checkpoint = ReadCheckpointing(table, job, state_directory);
  ReadProfiling(table, job);
  RETURN_IF_ERROR(ReadTrials(table, state_directory, job));
  RETURN_IF_ERROR(table.Finish());
  if (job.infeed) job.text += DigestVocabularies(*job.infeed);
  return job;
}

}  // namespace graphtap
