#pragma once

#include <memory>
#include <optional>

#include "cli/models/trace_file.h"
#include "recorder/step_recorder.h"

namespace graphtap {

// Calls ChooseDevice(), and warns if that falls back to the CPU.
absl::StatusOr<Device> ChooseDeviceAloud(const std::string& name);

// A model that a command steps through, recorded if there is a logdir.
class ModelRun {
 public:
  // The segment is opened before the model is loaded, so a follower can attach at once. The
  // listeners must outlive the run. With `warns`, it warns of what the step and its taps leave out.
  static absl::StatusOr<std::unique_ptr<ModelRun>> Start(const ModelSpec& spec,
                                                         const std::string& logdir,
                                                         std::vector<Listener*> listeners,
                                                         bool warns = true);

  // Writes a trace of the steps from now on. Does nothing if `path` is empty.
  absl::Status TraceTo(const std::string& path);

  // Runs one step, and before the first one the init nodes. An error says where its node was
  // defined.
  absl::Status Step(Profiler* profiler = nullptr);

  // Prints the last step's fetches.
  absl::Status ShowFetched() const;

  // Closes the run and summarises its segments. Unless `out` is empty, writes the last step's k-th
  // fetch to OUT/k.npy.
  absl::Status Finish(const std::string& out);

  const Model& model() const { return model_; }
  const std::vector<Tensor>& fetched() const { return fetched_; }
  const StepNotes& notes() const { return notes_; }

 private:
  // These notes also print where the first NaN was made, if the step goes on and so has no error.
  struct Notes final : StepNotes {
    explicit Notes(const Model* of) : model(*of) {}
    void OnNumerics(const NumericsEvent& numerics) override;

    const Model& model;
  };

  ModelRun(std::unique_ptr<RunWriter> writer, Model model, std::vector<Listener*> listeners);

  const std::unique_ptr<RunWriter> writer_;
  std::string logdir_;
  Model model_;
  std::vector<Listener*> listeners_;
  Notes notes_{&model_};
  std::optional<StepRecorder> recorder_;
  std::unique_ptr<TraceFile> trace_;
  std::vector<Tensor> fetched_;
  int64_t steps_ = 0;
};

}  // namespace graphtap
