#pragma once

#include <memory>
#include <optional>

#include "cli/models/trace_file.h"
#include "recorder/step_recorder.h"

namespace graphtap {

// ChooseDevice, with a warning if it falls back.
absl::StatusOr<Device> ChooseDeviceAloud(const std::string& name);

// A model that a command steps through, recorded if there is a logdir.
class ModelRun {
 public:
  // The segment is opened before the model is loaded, so a follower can attach at once. The
  // listeners must outlive the run. If it `warns`, that is of what the step and its taps leave out.
  static absl::StatusOr<std::unique_ptr<ModelRun>> Start(const ModelSpec& spec,
                                                         const std::string& logdir,
                                                         std::vector<Listener*> listeners,
                                                         bool warns = true);

  // From the next step on. Does nothing if `path` is empty.
  absl::Status TraceTo(const std::string& path);

  // The first starts with the init nodes. An error says where its node was defined.
  absl::Status Step(Profiler* profiler = nullptr);

  // Prints the last step's fetches.
  absl::Status ShowFetched() const;

  // Closes the run. Unless `out` is empty, writes the last step's k-th fetch to OUT/k.npy.
  absl::Status Finish(const std::string& out);

  const Model& model() const { return model_; }
  const std::vector<Tensor>& fetched() const { return fetched_; }
  const StepNotes& notes() const { return notes_; }

 private:
  // Also says where the first NaN was made, when no error will.
  struct Notes final : StepNotes {
    explicit Notes(const Model* of) : model(*of) {}
    void OnNumerics(const NumericsEvent& numerics) override;

    const Model& model;
  };

  ModelRun(std::unique_ptr<RunWriter> writer, Model model, std::vector<Listener*> listeners);

  const std::unique_ptr<RunWriter> writer_;
  Model model_;
  std::vector<Listener*> listeners_;
  Notes notes_{&model_};
  std::optional<StepRecorder> recorder_;
  std::unique_ptr<TraceFile> trace_;
  std::vector<Tensor> fetched_;
  int64_t steps_ = 0;
};

}  // namespace graphtap
