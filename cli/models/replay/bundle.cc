#include "cli/models/replay/bundle.h"

#include "base/status.h"
#include "base/text.h"
#include "cli/logs/new_directory.h"
#include "graphtap/proto/record_reader.h"
#include "graphtap/runtime/npy.h"
#include "graphtap/runtime/workbench.h"
#include "proto/frame.h"
#include "proto/wire.h"
#include "runtime/load/model_file.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

constexpr absl::string_view kCaseName = "case.tfrecord";
constexpr absl::string_view kSavedModelName = "model";
constexpr absl::string_view kGraphDefName = "model.pb";
constexpr uint32_t kBundleFormatVersion = 1;

// A GraphDef has no signatures, so the box must name the tensors themselves.
void NameTensorsDirectly(const LivePlan& plan, const Transformed& made, proto::BlackBox& box) {
  const StepSpec step = MapStep(plan.recipe().spec, made);
  box.clear_signature();
  box.mutable_feeds()->Assign(step.feeds.begin(), step.feeds.end());
  box.mutable_fetches()->Assign(step.fetches.begin(), step.fetches.end());
  if (box.has_breach())
    box.mutable_breach()->set_tag(plan.Translate({.tensor = box.breach().tag()}).tensor);
}

// With this, a replay can show the source lines.
absl::Status CopyDebugInfo(const std::string& from, const std::string& to) {
  constexpr absl::string_view kName = "debug/saved_model_debug_info.pb";
  const absl::StatusOr<std::string> contents =
      ReadFile(LocalFileSystem(), JoinPath(from, kName), kMaxRecordBytes);
  if (absl::IsNotFound(contents.status())) return absl::OkStatus();
  RETURN_IF_ERROR(contents.status());
  RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(JoinPath(to, "debug")));
  return WriteFile(LocalFileSystem(), JoinPath(to, kName), *contents);
}

// Writes what the step and its init nodes need of the model, and makes `box` describe that.
absl::Status WriteModelPart(const Model& model, const ModelSpec& spec, const std::string& directory,
                            proto::BlackBox& box) {
  ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Find(spec.path));
  ASSIGN_OR_RETURN(const Upkeep upkeep, FindUpkeep(spec.path, spec.tags));
  StepSpec step = model.step().recipe().spec;
  for (const std::vector<std::string>* const nodes : {&spec.init, &upkeep.init, &upkeep.saver})
    step.targets.insert(step.targets.end(), nodes->begin(), nodes->end());
  ASSIGN_OR_RETURN(const auto graph,
                   SettleAssets(model.shared_graph(), upkeep.assets, /*drops_stores=*/false));
  ASSIGN_OR_RETURN(const Transformed made, Extract(graph, step));

  const bool is_saved_model = file.kind == ModelFile::Kind::kSavedModel;
  box.set_model(std::string(is_saved_model ? kSavedModelName : kGraphDefName));
  const std::string path = JoinPath(directory, box.model());
  if (is_saved_model) {
    RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(path));
    RETURN_IF_ERROR(WriteSavedModel(made, spec.path, spec.tags, path).status());
    RETURN_IF_ERROR(CopyDebugInfo(file.directory(), path));
  } else {
    RETURN_IF_ERROR(WriteGraph(*made.graph, path));
  }
  if (!is_saved_model || box.signature().empty()) NameTensorsDirectly(model.step(), made, box);
  ASSIGN_OR_RETURN(*box.mutable_fingerprint(), FingerprintModel(path));
  return absl::OkStatus();
}

// Saves the feeds for other programs, and returns a line about each.
absl::StatusOr<std::string> WriteFeeds(const ModelSpec& spec, const proto::BlackBox& box,
                                       const std::string& directory) {
  RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(JoinPath(directory, "feeds")));
  std::string lines;
  for (int i = 0; i < box.feeds_size(); ++i) {
    const Tensor& value = spec.feeds[i].value;
    const std::string name = absl::StrCat("feeds/", i, ".npy");
    const absl::StatusOr<std::string> npy = EncodeNpy(value);
    if (npy.ok()) RETURN_IF_ERROR(WriteFile(LocalFileSystem(), JoinPath(directory, name), *npy));
    absl::StrAppend(&lines, box.feeds(i), " (", DTypeName(value.dtype()), " ",
                    ShapeText(value.shape()), "): ", npy.ok() ? name : kCaseName, "\n");
  }
  return lines;
}

}  // namespace

absl::Status WriteBundle(const RecordedStep& recorded, const ModelSpec& spec,
                         const std::string& directory) {
  ASSIGN_OR_RETURN(const Model model, Model::Load(spec));
  ASSIGN_OR_RETURN(const std::string fingerprint, FingerprintModel(spec.path));
  RETURN_IF_ERROR(CreateNewDirectory(directory, {&spec.path, 1}));

  proto::Event event;
  event.set_step(recorded.step);
  proto::TypedRecord& record = *event.mutable_typed_record();
  record.set_kind(proto::TypedRecord::BLACK_BOX);
  record.set_format_version(kBundleFormatVersion);
  record.set_stream(recorded.run);
  record.set_request_id(recorded.request);
  record.set_text(recorded.story);
  proto::BlackBox& box = *record.mutable_black_box();
  box = recorded.box;
  // The taps of earlier steps are other callers' data.
  box.clear_taps();
  for (const proto::BlackBox::TapValue& tap : recorded.box.taps()) {
    if (tap.step() == recorded.step) *box.add_taps() = tap;
  }
  RETURN_IF_ERROR(WriteModelPart(model, spec, directory, box));
  // A replay then still says that this is not the model that ran.
  if (fingerprint != recorded.box.fingerprint()) box.set_fingerprint(recorded.box.fingerprint());
  ASSIGN_OR_RETURN(const std::string feeds, WriteFeeds(spec, box, directory));

  const std::string readme =
      absl::StrCat("This is step ", recorded.step, " of the run ", recorded.run,
                   recorded.request.empty() ? "" : ", request ", recorded.request,
                   ". To run it again:\n\n    graphtap replay THIS_DIRECTORY\n\nThe model is ",
                   box.model(), ", cut from one with the fingerprint ", fingerprint,
                   ". Its feeds:\n\n", feeds, "\nWhat went wrong:\n\n",
                   recorded.story.empty() ? "Nothing was recorded.\n" : recorded.story);
  RETURN_IF_ERROR(WriteFile(LocalFileSystem(), JoinPath(directory, "README.txt"),
                            EscapeControls(readme, "\n")));
  // This comes last, so that a directory which was left half written is no bundle.
  return WriteFile(LocalFileSystem(), JoinPath(directory, kCaseName),
                   Frame(event.SerializeAsString()));
}

bool IsBundle(const std::string& path) {
  return LocalFileSystem().Stat(JoinPath(path, kCaseName)).ok();
}

absl::StatusOr<RecordedStep> ReadBundle(const std::string& directory) {
  const std::string path = JoinPath(directory, kCaseName);
  ASSIGN_OR_RETURN(const std::string frame, ReadFile(LocalFileSystem(), path, kMaxRecordBytes));
  proto::Event event;
  if (frame.size() < kFrameOverheadBytes ||
      CheckedLength(frame.data()) != frame.size() - kFrameOverheadBytes ||
      !PayloadIsIntact(frame.data()) || !ParseMessage(PayloadOf(frame.data()), event)) {
    return absl::DataLossError(path + " is damaged");
  }
  const proto::TypedRecord& record = event.typed_record();
  if (record.format_version() > kBundleFormatVersion) {
    return absl::UnimplementedError(
        absl::StrCat(path, " has format version ", record.format_version(),
                     ", and this graphtap knows up to ", kBundleFormatVersion));
  }
  RecordedStep recorded{record.stream(), event.step(), record.black_box(), record.request_id(),
                        record.text()};
  // A bundle comes from elsewhere, and must not point at other files of this machine.
  proto::BlackBox& box = recorded.box;
  if ((box.model() != kSavedModelName && box.model() != kGraphDefName) ||
      box.feed_values_size() != box.feeds_size()) {
    return InvalidArgument(path, " does not describe a bundle's step");
  }
  box.set_model(JoinPath(directory, box.model()));
  return recorded;
}

}  // namespace graphtap
