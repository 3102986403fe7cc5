#include "cli/models/model_run.h"

#include "base/status.h"
#include "base/text.h"
#include "graphtap/reader/summaries.h"
#include "graphtap/runtime/npy.h"
#include "program/streams.h"
#include "recorder/profiles/tensor_profiler.h"
#include "recorder/run_step.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {

absl::StatusOr<Device> ChooseDeviceAloud(const std::string& name) {
  std::string fallback;
  absl::StatusOr<Device> device = ChooseDevice(name, &fallback);
  if (!fallback.empty()) Warn(fallback);
  return device;
}

void ModelRun::Notes::OnNumerics(const NumericsEvent& numerics) {
  StepNotes::OnNumerics(numerics);
  if (numerics.fails_step) return;
  const std::string where = model.sources().Explain(numerics.node, "").ToString();
  if (!where.empty()) ConsoleListener().OnPrint({"", "stderr", where.substr(1), "\n"});
}

ModelRun::ModelRun(std::unique_ptr<RunWriter> writer, Model model, std::vector<Listener*> listeners)
    : writer_(std::move(writer)), model_(std::move(model)), listeners_(std::move(listeners)) {
  listeners_.push_back(&notes_);
  if (writer_ != nullptr) recorder_.emplace(writer_.get());
}

absl::StatusOr<std::unique_ptr<ModelRun>> ModelRun::Start(const ModelSpec& spec,
                                                          const std::string& logdir,
                                                          std::vector<Listener*> listeners,
                                                          bool warns) {
  std::unique_ptr<RunWriter> writer;
  if (!logdir.empty()) {
    const auto report = [](const absl::Status& health) {
      Warn(health.ok() ? "recording works again"
                       : absl::StrCat("cannot record: ", health.message()));
    };
    ASSIGN_OR_RETURN(writer, RunWriter::Open(logdir, {.on_health_change = report}));
  }
  ASSIGN_OR_RETURN(Model model, Model::Load(spec));
  RETURN_IF_ERROR(Within("--tap", model.StartTaps(spec.taps)));
  if (warns) std::ranges::for_each(model.warnings(), Warn);
  std::unique_ptr<ModelRun> run(
      new ModelRun(std::move(writer), std::move(model), std::move(listeners)));
  run->logdir_ = logdir;
  return run;
}

absl::Status ModelRun::TraceTo(const std::string& path) {
  if (path.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(trace_, Within("--trace", TraceFile::Create(path)));
  return absl::OkStatus();
}

absl::Status ModelRun::Step(Profiler* profiler) {
  if (trace_ != nullptr) {
    trace_->set_also(profiler);
    profiler = trace_.get();
  }
  fetched_.clear();  // A variable that is still held here would be copied for its next update.
  notes_.Clear();
  const RunOptions options{.listeners = listeners_, .profiler = profiler, .step = steps_};
  ++steps_;
  StepRecorder* const recorder = recorder_ ? &*recorder_ : nullptr;
  absl::StatusOr<std::vector<Tensor>> fetched =
      RunStep({.model = model_, .feeds = model_.feeds(), .options = options}, recorder).fetched;
  if (recorder != nullptr) {
    recorder->RecordResult(model_.fetch_names(), fetched);
    recorder->writer().Finish().IgnoreError();  // The writer reports its own errors.
  }
  SourceLines& sources = model_.sources();
  if (!fetched.ok()) {
    return {fetched.status().code(),
            sources.Expand(fetched.status().message()) +
                sources.Explain(notes_.failed_node, notes_.site).ToString()};
  }
  fetched_ = *std::move(fetched);
  return absl::OkStatus();
}

absl::Status ModelRun::ShowFetched() const {
  constexpr int kEdgeElements = 3;
  std::string text;
  for (size_t k = 0; k < fetched_.size(); ++k) {
    const Tensor& tensor = fetched_[k];
    absl::StrAppend(&text, model_.fetch_names()[k], " (", DTypeName(tensor.dtype()),
                    tensor.rank() > 0 ? absl::StrCat(" ", ShapeText(tensor.shape())) : "",
                    ") =", tensor.rank() > 1 ? "\n" : " ");
    AppendExactElements(tensor, kEdgeElements, text);
    text += '\n';
  }
  return WriteOutput(EscapeControls(text, "\n"));
}

absl::Status ModelRun::Finish(const std::string& out) {
  if (!out.empty()) {
    RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(out));
    for (size_t k = 0; k < fetched_.size(); ++k) {
      RETURN_IF_ERROR(WriteNpy(JoinPath(out, absl::StrCat(k, ".npy")), fetched_[k]));
    }
  }
  if (trace_ != nullptr) RETURN_IF_ERROR(Within("--trace", trace_->Close()));
  if (writer_ == nullptr) return absl::OkStatus();
  if (const std::optional<proto::Profile> profile = model_.profiler().TakeWindow(model_))
    RETURN_IF_ERROR(writer_->Profile(DescribeProfile(*profile), profile->SerializeAsString()));
  RETURN_IF_ERROR(writer_->Close());
  if (const absl::Status status = SummarizeLog(logdir_); !status.ok()) Warn(status.message());
  return absl::OkStatus();
}

}  // namespace graphtap
