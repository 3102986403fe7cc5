#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graphtap/base/mutex.h"
#include "graphtap/runtime/saved_model.h"
#include "recorder/black_box.h"
#include "recorder/held_events.h"
#include "recorder/output_check.h"
#include "recorder/payload_rules.h"
#include "recorder/source_lines.h"

namespace graphtap {

class TensorProfiler;

struct Profiling {
  bool has_ports = false;    // Every step's feeds and fetches are profiled, and not only taps.
  bool keeps_words = false;  // Frequent strings are kept as they are, and not as hashes.
};

// What to run, as a job's config or the flags of `graphtap run` give it.
struct ModelSpec {
  struct Feed {
    std::string tensor;
    std::string npy_path;
    Tensor value;  // If this is set, the file is not read.
  };

  std::string path;
  std::vector<Feed> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  std::vector<std::string> init;
  SessionOptions session;

  // With a signature, feeds and fetches are named by its keys, and no fetches means all its
  // outputs.
  std::string signature;
  std::vector<std::string> tags;
  absl::Duration step_timeout = absl::Minutes(10);

  // Further feeds, whose values come with each step.
  std::vector<std::string> streamed;

  std::vector<Tap> taps;  // The caller passes these to Model::StartTaps().
  NumericsCheck check_numerics = NumericsCheck::kOff;
  bool runs_pruned = false;
  uint64_t black_box_bytes = 0;  // The most that black boxes may write in a minute.
  size_t black_box_steps = 5;

  // Lets a TensorFlow model take feeds of other shapes than it declares, as TensorFlow Serving
  // does.
  bool takes_any_shape = false;

  // Gives the model a BlackBox, to describe requests with, even if `black_box_bytes` is zero.
  bool is_replayable = false;

  OutputCheck check_outputs = OutputCheck::kOff;
  PayloadRules payload_rules;
  Profiling profiling;
};

// A graph with its feeds read and checked and its plans made, so that only a step can still fail.
// RunStep() runs it.
class Model {
 public:
  static absl::StatusOr<Model> Load(const ModelSpec& spec,
                                    const std::atomic<bool>* cancelled = nullptr);

  // Runs the init nodes, unless they have already succeeded.
  absl::Status Initialize(std::span<Listener* const> listeners,
                          const std::atomic<bool>* cancelled = nullptr);

  // Runs the init nodes now, and keeps their events and their result for the next Initialize().
  absl::Status InitializeAhead(const std::atomic<bool>* cancelled);

  // The model's own step, as the spec describes it. It takes feeds(), and then the streamed feeds.
  const LivePlan& step() const { return *step_; }
  const std::vector<Tensor>& feeds() const { return feeds_; }
  absl::Duration step_timeout() const { return step_timeout_; }

  // The own step's fetches, by the names that the user gave.
  const std::vector<std::string>& fetch_names() const { return step().recipe().fetch_keys; }

  // Makes the plan of another step, which gets the model's taps and checks too. Thread-safe.
  absl::StatusOr<const LivePlan*> Prepare(StepRecipe recipe);

  // These two replace the taps. Only one thread may call them, but steps may run meanwhile.
  // StartTaps() fails if a tap matches no tensor, and SetTaps() ignores such a tap.
  absl::Status StartTaps(const std::vector<Tap>& taps);
  absl::Status SetTaps(const std::vector<Tap>& taps);

  // Returns the tensors that `tap` would watch, in any of the plans.
  absl::StatusOr<TapMatches> FindTapped(const Tap& tap) const;

  // Names the Print and Assert nodes that no plan so far would run, and what the taps have skipped.
  std::vector<std::string> warnings() const;

  SourceLines& sources() const { return *sources_; }
  BlackBox* black_box() const { return black_box_.get(); }  // Null unless the spec asks for one.

  // Whether the log's errors and asserts may show what a step was fed.
  bool may_quote_values() const { return black_box_ != nullptr && payload_rules_.AllowQuoting(); }
  const PayloadRules& payload_rules() const { return payload_rules_; }

  const Profiling& profiling() const { return profiling_; }
  TensorProfiler& profiler() const { return *profiler_; }

  OutputCheck check_outputs() const { return check_outputs_; }
  NumericsRerun& rerun() const { return *rerun_; }

  bool checks_feed_shapes() const { return checks_feed_shapes_; }

  // Plans that are made from this session share the model's variables.
  Session& session() const { return *loaded_.session; }
  const Graph& graph() const { return *loaded_.graph; }
  const std::shared_ptr<const Graph>& shared_graph() const { return loaded_.graph; }
  const std::map<std::string, Signature>& signatures() const { return loaded_.signatures; }

 private:
  struct EarlyInit {
    HeldEvents held;
    absl::Status status;
  };

  // This is on the heap, because a Model can be moved and a mutex cannot.
  struct Plans {
    Mutex mutex;
    std::vector<std::unique_ptr<LivePlan>> all ABSL_GUARDED_BY(mutex);
    std::vector<Tap> taps ABSL_GUARDED_BY(mutex);
  };

  Model() = default;

  absl::Status ApplyTaps(std::vector<Tap> taps, LivePlan& plan) const;

  LoadedModel loaded_;
  std::unique_ptr<SourceLines> sources_;
  std::unique_ptr<BlackBox> black_box_;
  std::vector<Tensor> feeds_;
  absl::Duration step_timeout_;
  NumericsCheck check_numerics_ = NumericsCheck::kOff;
  OutputCheck check_outputs_ = OutputCheck::kOff;
  std::unique_ptr<NumericsRerun> rerun_ = std::make_unique<NumericsRerun>();
  PayloadRules payload_rules_;
  Profiling profiling_;
  std::shared_ptr<TensorProfiler> profiler_;
  bool runs_pruned_ = false;
  bool checks_feed_shapes_ = true;
  std::unique_ptr<Plan> init_;
  std::unique_ptr<EarlyInit> early_init_;
  const LivePlan* step_ = nullptr;
  std::vector<std::string> notices_;
  std::unique_ptr<Plans> plans_ = std::make_unique<Plans>();
};

}  // namespace graphtap
