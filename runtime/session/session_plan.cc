// Implements Plan: an Executable that is rebuilt when a frozen variable changes, and memory for its
// steps.

#include <absl/strings/match.h>

#include "base/status.h"
#include "graphtap/base/mutex.h"
#include "runtime/plan/step.h"
#include "runtime/plan/subgraph.h"
#include "runtime/session/session_state.h"
#include "runtime/taps/numerics.h"
#include "runtime/tensor/buffer_pool.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// NumPy makes float64 and int64 unless told otherwise, and its "float" is our double.
std::string HowToConvert(DType given, DType wanted) {
  if (given == wanted || !IsOneOf(kRealTypes, given) ||
      !IsOneOf(kIntegerTypes + Types<float, double, Half>(), wanted)) {
    return "";
  }
  const std::string name = IsOneOf(kIntegerTypes, wanted)
                               ? DTypeName(wanted)
                               : absl::StrCat("float", 8 * ElementBytes(wanted));
  return "; in NumPy, use array.astype('" + name + "')";
}

struct FeedRule {
  std::string name;
  DType dtype = DType::kInvalid;  // If this is kInvalid, any dtype will do.
  PartialShape shape;
};

// An executable, and what it assumed.
struct Build {
  std::unique_ptr<Executable> executable;
  // The value is empty for a variable that the executable reads as it runs.
  absl::flat_hash_map<Variable*, Tensor> frozen;
};

// Holds what one step at a time needs. It is kept, so that the next step allocates nothing.
struct Workspace {
  int64_t generation = 0;
  std::shared_ptr<const Build> build;
  BufferPool::Owner pool;
  FrameCache frames;
  std::unique_ptr<gpu::DeviceContext> device_context;  // Null on the CPU.
  std::vector<Tensor> feeds;
};

class SessionPlan final : public Plan {
 public:
  explicit SessionPlan(std::shared_ptr<Session::State> session) : session_(std::move(session)) {}

  ~SessionPlan() override {
    const MutexLock lock(session_->mutex);
    session_->CountWriter(writes_, -1);
  }

  absl::Status Prepare(const StepSpec& spec) {
    RETURN_IF_ERROR(Resolve(spec));
    const MutexLock lock(session_->mutex);
    if (session_->options.device == Device::kGpu && session_->device == nullptr) {
      ASSIGN_OR_RETURN(session_->device, gpu::DeviceSession::Open());
    }
    // Nothing can be frozen until it is known what this plan writes.
    RETURN_IF_ERROR(Rebuild(/*freeze=*/false));
    const Executable& executable = *build_->executable;
    for (size_t i = 0; i < feeds_.size(); ++i) feeds_[i].dtype = executable.feed_dtypes[i];
    changes_state_ = executable.changes_state;
    writes_ = executable.writes;
    session_->CountWriter(writes_, +1);
    for (const absl::string_view name : executable.logging_nodes)
      session_->planned_logging_nodes.emplace(name);
    return absl::OkStatus();
  }

  absl::Status CheckFeeds(std::span<const Tensor> feeds) const override {
    if (feeds.size() != feeds_.size()) {
      return InvalidArgument("the plan takes ", feeds_.size(), " feed(s), and was given ",
                             feeds.size());
    }
    for (size_t i = 0; i < feeds.size(); ++i) {
      const auto& [name, dtype, shape] = feeds_[i];
      if ((dtype != feeds[i].dtype() && dtype != DType::kInvalid) ||
          !shape.Admits(feeds[i].shape())) {
        return InvalidArgument(
            "feed '", name, "' is ", DTypeName(feeds[i].dtype()), " ", ShapeText(feeds[i].shape()),
            ", but the graph requires ", DTypeName(dtype), " ",
            shape.dims ? shape.ToString() : "of any shape", HowToConvert(feeds[i].dtype(), dtype));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Tensor>> RunWith(std::span<const Tensor> feeds,
                                              const RunOptions& options) const override {
    RETURN_IF_ERROR(CheckFeeds(feeds));
    ASSIGN_OR_RETURN(std::unique_ptr<Workspace> workspace, TakeWorkspace());
    if (workspace->build->executable->changes_objects && options.trial == nullptr)
      ++session_->change_count;
    std::vector<Tensor> results(step_.results.size());
    absl::Status status;
    {
      const BufferPool::Scope scope(workspace->pool.get());
      workspace->feeds.assign(feeds.begin(), feeds.end());
      Step step(options, session_->options.threads, workspace->frames,
                workspace->device_context.get());
      const Executable& executable = *workspace->build->executable;
      const auto run = [&] {
        return step.Call(executable.main(), workspace->feeds, Step::Arguments::kTake, results);
      };
      const auto call = [&] {
        if (check_numerics_ == NumericsCheck::kOff) return run();
        return RunWithNumericsCheck(step, check_numerics_, executable.bodies.front(), feeds,
                                    results, run);
      };
      status = workspace->device_context == nullptr ? call()
                                                    : workspace->device_context->Run(step, call);
      workspace->feeds.clear();
    }
    const MutexLock lock(idle_mutex_);
    idle_.push_back(std::move(workspace));
    if (!status.ok()) return status;
    return results;
  }

  bool changes_state() const override { return changes_state_; }

 private:
  absl::Status Resolve(const StepSpec& spec) {
    ASSIGN_OR_RETURN(step_, ResolveStep(session_->graph, spec));
    check_numerics_ = spec.check_numerics;
    for (size_t i = 0; i < spec.feeds.size(); ++i) {
      FeedRule& rule = feeds_.emplace_back(FeedRule{spec.feeds[i]});
      const Node& node = step_.graph->nodes()[step_.parameters[i].node];
      if (spec.checks_feed_shapes && node.is_typed && absl::StartsWith(node.op, "Placeholder")) {
        ASSIGN_OR_RETURN(rule.shape, Within("feed", node.Attr<PartialShape>("shape")));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Rebuild(bool freeze) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(session_->mutex) {
    const BufferPool::Scope heap(nullptr);
    auto build = std::make_shared<Build>();
    const auto frozen_value =
        [&](Variable& variable) ABSL_EXCLUSIVE_LOCKS_REQUIRED(session_->mutex) {
          Tensor value = freeze ? session_->FrozenValue(variable) : Tensor();
          build->frozen[&variable] = value;
          return value;
        };
    ASSIGN_OR_RETURN(build->executable,
                     Compile(step_,
                             {step_.graph->registry(), session_->options, session_->resources,
                              frozen_value, check_numerics_},
                             session_->device.get()));
    build_ = std::move(build);
    return absl::OkStatus();
  }

  // A value that a build holds is shared, so any change to the variable has moved its elements.
  bool HasAFrozenValueChanged() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(session_->mutex) {
    for (const auto& [variable, value] : build_->frozen) {
      if (session_->FrozenValue(*variable).data() != value.data()) return true;
    }
    return false;
  }

  absl::StatusOr<std::unique_ptr<Workspace>> TakeWorkspace() const
      ABSL_LOCKS_EXCLUDED(idle_mutex_, session_->mutex) {
    {
      const MutexLock lock(idle_mutex_);
      if (!idle_.empty() && idle_.back()->generation == session_->generation) {
        std::unique_ptr<Workspace> workspace = std::move(idle_.back());
        idle_.pop_back();
        return workspace;
      }
      idle_.clear();
      // Another plan may hold the session's mutex for as long as it compiles.
      if (checked_build_ != nullptr && checked_generation_ == session_->generation)
        return MakeWorkspace(checked_generation_, checked_build_, nullptr);
    }
    const MutexLock lock(session_->mutex);
    if (HasAFrozenValueChanged()) RETURN_IF_ERROR(Rebuild(/*freeze=*/true));
    const int64_t generation = session_->generation;
    if (session_->device != nullptr)
      return MakeWorkspace(generation, build_, session_->device->MakeContext(session_->options));
    const MutexLock idle_lock(idle_mutex_);
    checked_generation_ = generation;
    checked_build_ = build_;
    return MakeWorkspace(generation, build_, nullptr);
  }

  std::unique_ptr<Workspace> MakeWorkspace(
      int64_t generation, const std::shared_ptr<const Build>& build,
      std::unique_ptr<gpu::DeviceContext> device_context) const {
    return std::make_unique<Workspace>(
        Workspace{generation, build, BufferPool::Create(session_->options.max_step_bytes),
                  FrameCache(build->executable->programs.size()), std::move(device_context)});
  }

  const std::shared_ptr<Session::State> session_;
  Subgraph step_;
  std::vector<FeedRule> feeds_;
  Writes writes_;
  NumericsCheck check_numerics_ = NumericsCheck::kOff;
  bool changes_state_ = false;
  mutable std::shared_ptr<const Build> build_ ABSL_GUARDED_BY(session_->mutex);
  mutable Mutex idle_mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_ ABSL_GUARDED_BY(idle_mutex_);
  // On the CPU, this build was found to be right for that generation.
  mutable std::shared_ptr<const Build> checked_build_ ABSL_GUARDED_BY(idle_mutex_);
  mutable int64_t checked_generation_ ABSL_GUARDED_BY(idle_mutex_) = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Plan>> MakePlan(std::shared_ptr<Session::State> session,
                                               const StepSpec& spec) {
  auto plan = std::make_unique<SessionPlan>(std::move(session));
  RETURN_IF_ERROR(plan->Prepare(spec));
  return plan;
}

}  // namespace graphtap
