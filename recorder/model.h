#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "graphtap/runtime/saved_model.h"
#include "recorder/black_box.h"
#include "recorder/held_events.h"
#include "recorder/source_lines.h"

namespace graphtap {

// What to run, as a job's config or the flags of `graphtap run` give it.
struct ModelSpec {
  struct Feed {
    std::string tensor;
    std::string npy_path;
    Tensor value;  // In place of the file.
  };

  std::string path;
  std::vector<Feed> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  std::vector<std::string> init;
  SessionOptions session;
  std::string signature;  // If given, feeds and fetches are its keys, and no fetches means all.
  std::vector<std::string> tags;
  absl::Duration step_timeout = absl::Minutes(10);
  std::vector<std::string> streamed;  // Named as feeds are, and given anew to each step.

  std::vector<Tap> taps;  // For Model::StartTaps.
  NumericsCheck check_numerics = NumericsCheck::kOff;
  bool runs_pruned = false;
  uint64_t black_box_bytes = 0;  // In a minute.
  size_t black_box_steps = 5;
  bool takes_any_shape = false;  // If it is TensorFlow's, as under TensorFlow Serving.
  bool is_replayable = false;    // Even with no budget for black boxes of their own.
};

// A graph with its feeds read and checked and its plans made, so that only a step can still fail.
class Model {
 public:
  static absl::StatusOr<Model> Load(const ModelSpec& spec,
                                    const std::atomic<bool>* cancelled = nullptr);

  // Runs the init nodes, unless that has already succeeded.
  absl::Status Initialize(std::span<Listener* const> listeners,
                          const std::atomic<bool>* cancelled = nullptr);

  // Runs them now, and keeps what they say and how they end for the next Initialize().
  absl::Status InitializeAhead(const std::atomic<bool>* cancelled);

  // `feeds` are feeds(), and then the streamed ones.
  absl::StatusOr<std::vector<Tensor>> Step(std::span<const Tensor> feeds, RunOptions options) const;
  const std::vector<Tensor>& feeds() const { return feeds_; }
  const LivePlan& step() const { return *step_; }

  // As the user knows them.
  const std::vector<std::string>& fetch_names() const { return step().recipe().fetch_keys; }

  // A further step that taps and checks apply to. Thread-safe.
  absl::StatusOr<const LivePlan*> Prepare(StepRecipe recipe);

  // These are for one thread, and steps may run meanwhile. The first fails if a tap finds nothing,
  // and the second passes over such a tap.
  absl::Status StartTaps(const std::vector<Tap>& taps);
  absl::Status SetTaps(const std::vector<Tap>& taps);
  absl::StatusOr<TapMatches> FindTapped(const Tap& tap) const;

  // Of Print and Assert nodes that no plan so far would run, and of what taps have skipped.
  std::vector<std::string> warnings() const;

  SourceLines& sources() const { return *sources_; }
  BlackBox* black_box() const { return black_box_.get(); }  // Null unless the spec asks for one.

  // Whether the log may hold what a step was fed.
  bool keeps_payloads() const { return black_box_ != nullptr; }

  bool checks_feed_shapes() const { return checks_feed_shapes_; }

  // For other plans, which share the variables.
  const Graph& graph() const { return *loaded_.graph; }
  const std::shared_ptr<const Graph>& shared_graph() const { return loaded_.graph; }
  Session& session() const { return *loaded_.session; }
  const std::map<std::string, Signature>& signatures() const { return loaded_.signatures; }

 private:
  struct EarlyInit {
    HeldEvents heard;
    absl::Status status;
  };

  Model() = default;

  absl::Status ApplyTaps(LivePlan& plan) const;

  LoadedModel loaded_;
  std::unique_ptr<SourceLines> sources_;
  std::unique_ptr<BlackBox> black_box_;
  std::vector<Tensor> feeds_;
  absl::Duration step_timeout_;
  NumericsCheck check_numerics_ = NumericsCheck::kOff;
  bool runs_pruned_ = false;
  bool checks_feed_shapes_ = true;
  std::unique_ptr<Plan> init_;
  std::unique_ptr<EarlyInit> early_init_;
  const LivePlan* step_ = nullptr;
  std::vector<std::string> notices_;

  std::unique_ptr<std::mutex> plans_mutex_ = std::make_unique<std::mutex>();  // For these two.
  std::vector<std::unique_ptr<LivePlan>> plans_;
  std::vector<Tap> taps_;
};

}  // namespace graphtap
