#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <absl/time/time.h>

#include "graphtap/runtime/graph.h"
#include "graphtap/runtime/listener.h"

namespace graphtap {
namespace gpu {
class Trial;
}

// Optimisations, in the order in which they run. docs/runtime.md says what each does.
enum class Pass : uint8_t {
  kInline,
  kFreeze,
  kFold,
  kLayout,
  kMerge,
  kBatchNorm,
  kGelu,
  kLayerNorm,
  kAttention,
  kPadding,
  kBias,
  kResidual,
  kActivation,
  kInt8,
  kChain,
  kGuard,  // This pass and the next are for a GPU; see docs/gpu.md.
  kReplay,
};

// Reads "off", "on", or the passes to leave out, as in "-gelu,-fold". Returns those left out.
absl::StatusOr<std::set<Pass>> ParseDisabledPasses(absl::string_view text);

struct SessionOptions {
  Device device = Device::kCpu;

  // Lets a GPU round the floats of matrix products and convolutions to 10 bits of mantissa.
  bool allow_tf32 = false;

  // Lets a CPU that has the instructions round both sides of a product with constant weights to
  // bfloat16, which has 7 bits of mantissa. The sums are still floats.
  bool allow_bfloat16 = false;

  // The graph may write files only under these, and read them only there and under
  // `model_directory`. If this is unset, the graph may use files anywhere.
  std::optional<std::vector<std::string>> writable_directories;
  std::string model_directory;

  // The most threads that one large op may use; 0 is every core. Ops that run at the same time,
  // in any session, share the cores.
  int threads = 0;

  // The most memory that the tensors which a step has made may take at once.
  uint64_t max_step_bytes = uint64_t{16} << 30;

  std::set<Pass> disabled_passes;
};

// Says what to do when a NaN or an infinity reaches an output, a variable, a print or a check.
// Listeners hear which op made it.
enum class NumericsCheck : uint8_t { kOff, kRecord, kFail };

// Says what a step is given and must do. Tensors are named as "name" or "name:N".
struct StepSpec {
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;  // Nodes to run for their effects.

  NumericsCheck check_numerics = NumericsCheck::kOff;

  // Whether a feed must have the shape that its placeholder declares. Nothing in a plan relies on
  // that shape, so without the check a step runs as far as its ops allow.
  bool checks_feed_shapes = true;

  // A rewritten form of the session's graph to use instead, as subscribe.h makes. State goes by
  // name, so the two share it.
  std::shared_ptr<const Graph> graph;
};

// A stretch of time that a node kept the host or a GPU busy.
struct Span {
  enum class Kind : uint8_t { kHost, kGpu, kCopyToGpu, kCopyToHost };

  Kind kind = Kind::kHost;
  absl::Duration start;  // This is on the scale of Clock::Elapsed().
  absl::Duration length;
  uint64_t bytes = 0;  // This is set only for a copy.
};

// Hears where a step's time goes, on the thread that runs it.
class Profiler {
 public:
  virtual ~Profiler() = default;

  // Reports the host's time in an op, less the functions that it called.
  virtual void OnOp(const Node& node, absl::Duration time) = 0;

  // A host span includes those functions. A GPU's spans come once it has done the work.
  virtual void OnSpan(const Node& /*node*/, const Span& /*span*/) {}
};

struct RunOptions {
  std::span<Listener* const> listeners;  // With no listeners, prints go to the console.

  // Both stop a step between two ops, or while it waits for a queue, with DEADLINE_EXCEEDED or
  // CANCELLED.
  absl::Duration timeout = absl::InfiniteDuration();
  const std::atomic<bool>* cancelled = nullptr;

  Profiler* profiler = nullptr;

  int64_t step = 0;  // A tap that looks at every Nth step goes by this number.

  gpu::Trial* trial = nullptr;  // This is for graphtap's own use, and only on a GPU.

  // This stops the step as `cancelled` does, for a caller that has two reasons to.
  const std::atomic<bool>* abandoned = nullptr;
};

// The part of a graph that one StepSpec needs, ready to run. Thread-safe.
//
// A variable counts as a constant while no plan exists that can write it, so let a plan that only
// initialises or restores go once it has run.
class Plan {
 public:
  virtual ~Plan() = default;

  // Returns whether `feeds`, in the StepSpec's order, have the dtypes and shapes that the graph
  // declares.
  virtual absl::Status CheckFeeds(std::span<const Tensor> feeds) const = 0;

  // Runs one step and returns the fetches. The first step packs weights, so it is slower.
  virtual absl::StatusOr<std::vector<Tensor>> RunWith(std::span<const Tensor> feeds,
                                                      const RunOptions& options) const = 0;
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> feeds = {},
                                          std::span<Listener* const> listeners = {}) const {
    return RunWith(feeds, {listeners});
  }

  // Returns whether a step can change a variable, a table, a queue or a file, or draws random
  // numbers.
  virtual bool changes_state() const = 0;
};

// A graph and its state, which all its plans share: variables, tables, queues, random streams, and
// how often each node printed. Thread-safe.
class Session {
 public:
  explicit Session(std::shared_ptr<const Graph> graph, SessionOptions options = {});
  ~Session();

  // Does all the work that does not depend on the values fed. The plan may outlive the session.
  absl::StatusOr<std::unique_ptr<Plan>> Prepare(const StepSpec& spec);

  // Returns the Print and Assert nodes, outside functions, that no plan so far would run.
  std::vector<const Node*> UnplannedLoggingNodes() const;

  // Returns the value of each initialised variable, by name.
  std::map<std::string, Tensor> SnapshotVariables() const;

  // Sets variables by name. Sets none if one is unknown, or has another dtype.
  absl::Status RestoreVariables(const std::map<std::string, Tensor>& values);

  // Returns the state of each mutable table, random stream and, if asked, queue, by kind and name.
  using ObjectStates = std::map<std::string, std::vector<Tensor>>;
  absl::StatusOr<ObjectStates> SnapshotObjects(bool with_queues) const;

  // Sets the state of objects to what SnapshotObjects() returned. Ignores a name that no plan uses.
  absl::Status RestoreObjects(const ObjectStates& states);

  // Returns how many steps and restores so far could have changed a variable, a table or a queue.
  int64_t change_count() const;

  struct State;

 private:
  const std::shared_ptr<State> state_;
};

}  // namespace graphtap
