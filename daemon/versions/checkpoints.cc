#include "daemon/versions/checkpoints.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <re2/re2.h>

#include "base/shortage.h"
#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/file_system.h"
#include "graphtap/runtime/checkpoint.h"
#include "runtime/checkpoint/bundle_reader.h"

namespace graphtap {
namespace {

using Tensors = std::map<std::string, Tensor>;

// docs/format.md describes each of these.
constexpr int64_t kFormatVersion = 2;
constexpr const char* kOwnPrefix = "_graphtap/";
constexpr const char* kProgressKey = "_graphtap/progress";
constexpr const char* kModelKey = "_graphtap/model";
constexpr const char* kDirectoryKey = "_graphtap/config_directory";
constexpr const char* kFilesKey = "_graphtap/input_files";
constexpr const char* kMarksKey = "_graphtap/input_marks";
constexpr const char* kObjectsPrefix = "_graphtap/objects/";
constexpr const char* kFileKeyOfVersion1 = "_graphtap/input_file";
constexpr int64_t kNumbersInAMark = 8;

// Names the latest checkpoint, as tf.train.latest_checkpoint expects.
std::string PointerPath(const std::string& directory) { return JoinPath(directory, "checkpoint"); }

// Returns the name of the latest checkpoint, or an empty one if there is none.
absl::StatusOr<std::string> FindLatest(const std::string& directory) {
  const absl::StatusOr<std::string> text =
      ReadFile(LocalFileSystem(), PointerPath(directory), kMiB);
  if (absl::IsNotFound(text.status())) return "";
  RETURN_IF_ERROR(text.status());
  std::string name;
  if (RE2::PartialMatch(*text, R"re(model_checkpoint_path: "([^"/]+)")re", &name)) return name;
  return absl::DataLossError(PointerPath(directory) + " names no checkpoint");
}

template <typename T>
absl::StatusOr<std::span<const T>> FindValues(const Tensors& tensors, const char* key,
                                              int64_t least_count) {
  const auto tensor = tensors.find(key);
  if (tensor == tensors.end() || tensor->second.dtype() != kDTypeOf<T> ||
      tensor->second.size() < least_count)
    return absl::DataLossError(absl::StrCat("its ", key, " is missing or damaged"));
  const std::span<const T> values = tensor->second.template values<T>();
  if constexpr (std::is_integral_v<T>) {
    if (!values.empty() && std::ranges::min(values) < 0)
      return absl::DataLossError(absl::StrCat("its ", key, " is negative"));
  }
  return values;
}

// The first four numbers of a mark, which are all that format version 1 has.
FileMark ReadMark(std::span<const int64_t> numbers) {
  return {.within = {static_cast<uint64_t>(numbers[0]), numbers[1]},
          .head_bytes = static_cast<uint32_t>(numbers[2]),
          .head_checksum = static_cast<uint32_t>(numbers[3])};
}

absl::Status AddInputPosition(const InputPosition& input, Tensors& tensors) {
  const int64_t count = std::ssize(input.files);
  ASSIGN_OR_RETURN(Tensor files, Tensor::Allocate(DType::kString, {count}));
  ASSIGN_OR_RETURN(Tensor marks, Tensor::Allocate(DType::kInt64, {count, kNumbersInAMark}));
  std::string* file = files.mutable_values<std::string>().data();
  int64_t* number = marks.mutable_values<int64_t>().data();
  for (const auto& [path, mark] : input.files) {
    *file++ = path;
    const std::array<int64_t, kNumbersInAMark> numbers = {
        static_cast<int64_t>(mark.within.offset),
        mark.within.line,
        mark.head_bytes,
        mark.head_checksum,
        static_cast<int64_t>(mark.size),
        mark.is_finished ? 1 : 0,
        static_cast<int64_t>(mark.identity),
        mark.format ? 1 + static_cast<int64_t>(*mark.format) : 0};
    number = std::ranges::copy(numbers, number).out;
  }
  tensors[kDirectoryKey] = Tensor::Scalar(input.directory);
  tensors[kFilesKey] = std::move(files);
  tensors[kMarksKey] = std::move(marks);
  return absl::OkStatus();
}

// What a checkpoint has besides the model's state.
struct Bookkeeping {
  JobProgress progress;
  std::optional<ModelOrigin> origin;
};

absl::StatusOr<Bookkeeping> ReadBookkeeping(const Tensors& tensors) {
  ASSIGN_OR_RETURN(auto numbers, FindValues<int64_t>(tensors, kProgressKey, 4));
  if (numbers[0] > kFormatVersion)
    return InvalidArgument("it has format version ", numbers[0], "; upgrade graphtap");
  Bookkeeping kept{{.steps = numbers[1], .input = {.epoch = numbers[2]}}};
  InputPosition& input = kept.progress.input;
  if (numbers[0] == 1) {
    ASSIGN_OR_RETURN(numbers, FindValues<int64_t>(tensors, kProgressKey, 7));
    ASSIGN_OR_RETURN(const auto file, FindValues<std::string>(tensors, kFileKeyOfVersion1, 1));
    if (!file[0].empty()) input.files[file[0]] = ReadMark(numbers.subspan(3));
    return kept;
  }
  ASSIGN_OR_RETURN(const auto model, FindValues<std::string>(tensors, kModelKey, 1));
  kept.origin = {numbers[3], model[0]};
  ASSIGN_OR_RETURN(const auto directory, FindValues<std::string>(tensors, kDirectoryKey, 1));
  input.directory = directory[0];
  ASSIGN_OR_RETURN(const auto files, FindValues<std::string>(tensors, kFilesKey, 0));
  ASSIGN_OR_RETURN(numbers,
                   FindValues<int64_t>(tensors, kMarksKey, std::ssize(files) * kNumbersInAMark));
  for (const std::string& path : files) {
    FileMark& mark = input.files[path];
    mark = ReadMark(numbers);
    mark.size = numbers[4];
    mark.is_finished = numbers[5] != 0;
    mark.identity = numbers[6];
    if (numbers[7] > 0 && numbers[7] <= 3)
      mark.format = static_cast<InfeedConfig::Format>(numbers[7] - 1);
    numbers = numbers.subspan(kNumbersInAMark);
  }
  return kept;
}

// Each object's tensors are numbered from 0.
Session::ObjectStates ReadObjects(const Tensors& tensors) {
  Session::ObjectStates objects;
  for (const auto& [key, first] : tensors) {
    absl::string_view name = key;
    if (!absl::ConsumePrefix(&name, kObjectsPrefix) || !absl::ConsumeSuffix(&name, "/0")) continue;
    std::vector<Tensor>& state = objects[std::string(name)];
    for (auto next = tensors.find(key); next != tensors.end();
         next = tensors.find(absl::StrCat(kObjectsPrefix, name, "/", state.size())))
      state.push_back(next->second);
  }
  return objects;
}

absl::Status CheckVariablesFit(const Tensors& saved, const Session& session) {
  for (const auto& [name, value] : session.SnapshotVariables()) {
    const auto found = saved.find(name);
    if (found == saved.end()) return InvalidArgument("it lacks the variable '", name, "'");
    if (found->second.shape() != value.shape() && value.size() > 0) {
      return InvalidArgument("it has '", name, "' as ", ShapeText(found->second.shape()),
                             ", and the model as ", ShapeText(value.shape()));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOrigin(const std::optional<ModelOrigin>& saved, const ModelOrigin& origin) {
  if (saved ? saved->fingerprint == origin.fingerprint : origin.is_only_choice)
    return absl::OkStatus();
  if (!saved) {
    return InvalidArgument(
        "it does not say which of the model's versions made it, so name that one, as in "
        "versions = [1]");
  }
  return InvalidArgument(
      saved->version == origin.version
          ? "the model has changed since it was made"
          : absl::StrCat("version ", saved->version, " of the model made it, and not this one"),
      "; put that model back, or set adopt_checkpoint = true to give this one its state");
}

absl::StatusOr<JobProgress> Restore(const std::string& prefix, bool adopts,
                                    const ModelOrigin& origin, Session& session) {
  ASSIGN_OR_RETURN(Tensors tensors, ReadCheckpoint(prefix));
  ASSIGN_OR_RETURN(Bookkeeping kept, ReadBookkeeping(tensors));
  const Session::ObjectStates objects = ReadObjects(tensors);
  std::erase_if(tensors,
                [](const auto& entry) { return absl::StartsWith(entry.first, kOwnPrefix); });
  RETURN_IF_ERROR(CheckVariablesFit(tensors, session));
  if (!adopts) RETURN_IF_ERROR(CheckOrigin(kept.origin, origin));
  RETURN_IF_ERROR(session.RestoreVariables(tensors));
  RETURN_IF_ERROR(session.RestoreObjects(objects));
  return std::move(kept.progress);
}

}  // namespace

absl::StatusOr<Checkpoint> TakeCheckpoint(const JobConfig& job, const ModelOrigin& origin,
                                          const Session& session, const JobProgress& progress) {
  Tensors tensors = session.SnapshotVariables();
  tensors[kProgressKey] = Tensor::Of<int64_t>(
      {4}, {kFormatVersion, progress.steps, progress.input.epoch, origin.version});
  tensors[kModelKey] = Tensor::Scalar(origin.fingerprint);
  RETURN_IF_ERROR(AddInputPosition(progress.input, tensors));
  // An infeed that enqueues runs ahead of the steps, and after a restart enqueues those rows again.
  const bool with_queues = !job.infeed || job.infeed->enqueue.empty();
  ASSIGN_OR_RETURN(const Session::ObjectStates objects, session.SnapshotObjects(with_queues));
  for (const auto& [name, state] : objects) {
    for (size_t i = 0; i < state.size(); ++i)
      tensors[absl::StrCat(kObjectsPrefix, name, "/", i)] = state[i];
  }
  return Checkpoint{progress.steps, std::move(tensors)};
}

absl::Status SaveCheckpoint(const std::string& directory, const Checkpoint& checkpoint) {
  FileSystem& files = LocalFileSystem();
  // Until the pointer moves, a crash leaves only files that nothing names.
  const std::string name = absl::StrCat("step-", checkpoint.steps);
  RETURN_IF_ERROR(WriteCheckpoint(JoinPath(directory, name), checkpoint.tensors));
  RETURN_IF_ERROR(
      ReplaceFile(files, PointerPath(directory), "model_checkpoint_path: \"" + name + "\"\n"));
  // The old one goes only once power loss can no longer bring its pointer back.
  RETURN_IF_ERROR(files.Sync(directory));
  ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, files.List(directory));
  for (const DirectoryEntry& entry : entries) {
    if (absl::StartsWith(entry.name, "step-") && !absl::StartsWith(entry.name, name + "."))
      files.Remove(JoinPath(directory, entry.name)).IgnoreError();
  }
  return absl::OkStatus();
}

std::optional<int64_t> FindCheckpointsVersion(const std::string& directory) {
  const auto find = [&]() -> absl::StatusOr<std::optional<int64_t>> {
    ASSIGN_OR_RETURN(const std::string name, FindLatest(directory));
    ASSIGN_OR_RETURN(BundleReader reader,
                     BundleReader::Open(LocalFileSystem(), JoinPath(directory, name)));
    Tensors tensors;
    ASSIGN_OR_RETURN(tensors[kProgressKey], reader.Read(kProgressKey));
    ASSIGN_OR_RETURN(const auto numbers, FindValues<int64_t>(tensors, kProgressKey, 4));
    return numbers[0] == kFormatVersion ? std::optional(numbers[3]) : std::nullopt;
  };
  // A running job may move on between the two reads. Restoring reports any lasting error.
  const absl::StatusOr<std::optional<int64_t>> version = find();
  return version.ok() ? *version : find().value_or(std::nullopt);
}

absl::StatusOr<JobProgress> RestoreCheckpoint(const CheckpointConfig& config,
                                              const ModelOrigin& origin, Session& session) {
  const std::string& directory = config.directory;
  // A job that is about to be replaced may move on between the two reads.
  for (std::string tried;;) {
    ASSIGN_OR_RETURN(const std::string name, FindLatest(directory));
    if (name.empty()) return JobProgress();
    absl::StatusOr<JobProgress> progress = CatchShortage(
        [&] { return Restore(JoinPath(directory, name), config.adopts, origin, session); });
    if (progress.ok()) return progress;
    if (name != tried) {
      tried = name;
      continue;
    }
    return absl::FailedPreconditionError(
        absl::StrCat("cannot go on from ", JoinPath(directory, name), ": ",
                     progress.status().message(), "; delete ", directory, " to start over"));
  }
}

}  // namespace graphtap
