#include "daemon/config/triton.h"

#include <absl/hash/hash.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "base/text.h"
#include "daemon/config/text_proto.h"
#include "daemon/messages/kserve/triton_model.h"
#include "graphtap/store/object_store.h"

namespace graphtap {
namespace {

constexpr const char* kTritonConfig = "config.pbtxt";

// A config may name only what is beside it, or a repository could have any file sent to callers.
absl::Status CheckStaysInside(const std::string& name) {
  const std::vector<absl::string_view> parts = absl::StrSplit(name, '/');
  if (!absl::StartsWith(name, "/") && std::ranges::count(parts, "..") == 0) return absl::OkStatus();
  return InvalidArgument(kTritonConfig, " names ", name,
                         ", which is outside the model's directory");
}

// Before release 22, protobuf cannot skip an unknown field whose list is empty or has no colon
// before it. That is how Triton's manual writes lists, so this drops the first kind and adds the
// colon.
std::string NormalizeLists(absl::string_view text) {
  static const LazyRE2 kPiece = {
      R"re((\w+)(\s*):?(\s*)\[(\s*\])?|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|#[^\r\n]*|\w+|(?s:.))re",
      RE2::Latin1};
  std::string normal;
  std::array<std::string, 4> parts;
  auto& [name, before, after, empty_end] = parts;
  for (re2::StringPiece rest(text.data(), text.size()); !rest.empty();) {
    const char* const start = rest.data();
    RE2::Consume(&rest, *kPiece, &name, &before, &after, &empty_end);
    if (name.empty()) {
      normal.append(start, rest.data());
    } else if (empty_end.empty()) {
      absl::StrAppend(&normal, name, before, ":", after, "[");
    } else {
      absl::StrAppend(&normal, "dropped_list", before, after, ": 0",
                      absl::StripSuffix(empty_end, "]"));
    }
  }
  return normal;
}

// Most of Triton's keys are skipped, so the parser cannot tell a misspelt one from those.
absl::Status CheckSpelling(absl::string_view text) {
  constexpr auto kUsedKeys =
      std::to_array<absl::string_view>({"default_model_filename", "dynamic_batching",
                                        "max_batch_size", "sequence_batching", "version_policy"});
  static const LazyRE2 kToken = {R"re((\w+|"(?:[^"\\]|\\.)*"|#[^\r\n]*|(?s:.)))re", RE2::Latin1};
  std::string key;
  int depth = 0;
  for (re2::StringPiece rest(text.data(), text.size()); RE2::Consume(&rest, *kToken, &key);) {
    if (key == "{" || key == "<") ++depth;
    if (key == "}" || key == ">") --depth;
    if (depth > 0 || !absl::ascii_isalpha(key[0]) || std::ranges::count(kUsedKeys, key) > 0)
      continue;
    const std::string hint = DidYouMean(key, kUsedKeys);
    if (!hint.empty()) return InvalidArgument("there is no key '", key, "'", hint);
  }
  return absl::OkStatus();
}

absl::Status ReadLabels(FileSystem& files, const std::string& directory, TritonModel& model) {
  for (const inference::ModelOutput& output : model.config.output()) {
    if (output.label_filename().empty()) continue;
    RETURN_IF_ERROR(CheckStaysInside(output.label_filename()));
    const std::string path = JoinPath(directory, output.label_filename());
    ASSIGN_OR_RETURN(const std::string contents, ReadFile(files, path, 64 * kMiB));
    ASSIGN_OR_RETURN(const absl::string_view text, Within(path, TextOfFile(contents)));
    for (const absl::string_view line : absl::StrSplit(text, '\n'))
      model.labels[output.name()].emplace_back(absl::StripSuffix(line, "\r"));
  }
  return absl::OkStatus();
}

absl::Status ReadTritonModel(const std::string& directory, TritonModel& model) {
  const std::unique_ptr<FileSystem> files = MakeStoreFileSystem();
  const std::string path = JoinPath(directory, kTritonConfig);
  const absl::StatusOr<std::string> text = ReadFile(*files, path, kMaxTextProtoBytes);
  if (absl::IsNotFound(text.status())) return absl::OkStatus();
  RETURN_IF_ERROR(text.status());
  RETURN_IF_ERROR(
      Within(path, ParseBinaryOrText(NormalizeLists(*text), /*is_subset=*/true, model.config)));
  RETURN_IF_ERROR(Within(path, CheckSpelling(*text)));
  RETURN_IF_ERROR(CheckStaysInside(model.config.default_model_filename()));
  return ReadLabels(*files, directory, model);
}

absl::Status FindUnsupported(const inference::ModelConfig& config) {
  const std::string& kind = config.backend().empty() ? config.platform() : config.backend();
  if (!kind.empty() && !absl::StartsWith(kind, "onnx") && !absl::StartsWith(kind, "tensorflow")) {
    return absl::UnimplementedError(
        absl::StrCat(kTritonConfig, " asks for '", kind,
                     "', and graphtap runs only TensorFlow and ONNX models"));
  }
  if (!config.has_sequence_batching()) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat(
      kTritonConfig, " asks for sequence_batching, and graphtap keeps no state for a sequence"));
}

void ApplyVersionPolicy(const inference::ModelConfig::VersionPolicy& from, VersionPolicy& to) {
  if (from.has_all()) to.latest = SIZE_MAX;
  if (from.has_latest()) to.latest = std::max<size_t>(from.latest().num_versions(), 1);
  to.listed.assign(from.specific().versions().begin(), from.specific().versions().end());
}

std::string FindParameter(const inference::ModelConfig& config, const std::string& key) {
  const auto found = config.parameters().find(key);
  return found != config.parameters().end() ? found->second.string_value() : "";
}

}  // namespace

bool HasTritonConfig(const std::string& model_directory) {
  return LocalFileSystem().Stat(JoinPath(model_directory, kTritonConfig)).ok();
}

absl::Status ApplyTritonConfig(JobConfig& job, ServingConfig& serving) {
  const auto model = std::make_shared<TritonModel>();
  job.triton = model;
  absl::Status status = ReadTritonModel(job.model_location(), *model);
  if (absl::IsInvalidArgument(status) || absl::IsNotFound(status)) {
    // A mistake in one model's files must not stop the rest of a repository.
    job.unsupported = status;
    job.text += status.ToString();
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(status);
  const inference::ModelConfig& config = model->config;

  // A reload then sees a change to either kind of file as a change to the job.
  absl::StrAppend(&job.text, "\n", config.ShortDebugString(), absl::HashOf(model->labels));
  job.unsupported = FindUnsupported(config);
  job.versions.model_file = config.default_model_filename();
  ApplyVersionPolicy(config.version_policy(), job.versions);
  if (job.model.signature.empty()) job.model.signature = FindParameter(config, "TF_SIGNATURE_DEF");
  if (const std::string tag = FindParameter(config, "TF_GRAPH_TAG"); job.model.tags.empty())
    job.model.tags = absl::StrSplit(tag, ',', absl::SkipEmpty());
  if (config.has_dynamic_batching() && config.max_batch_size() > 0) {
    serving.max_batch_rows = std::min<int64_t>(config.max_batch_size(), kMaxQueuedRequests);
    const auto micros =
        static_cast<double>(config.dynamic_batching().max_queue_delay_microseconds());
    serving.batch_wait = std::min(absl::Microseconds(micros), kMaxBatchWait);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ListRepository(const std::string& path) {
  ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, MakeStoreFileSystem()->List(path));
  std::vector<std::string> names;
  for (const DirectoryEntry& entry : entries) {
    if (entry.name == kTritonConfig)
      return InvalidArgument(path, " is one model; the repository is the directory above it");
    if (entry.is_directory && entry.name[0] != '.' && entry.name != "lost+found")
      names.push_back(entry.name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace graphtap
