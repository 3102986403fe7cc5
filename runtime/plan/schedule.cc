#include "runtime/plan/schedule.h"

#include <queue>

#include "base/status.h"

namespace graphtap {
namespace {

constexpr int kMaxLoopNesting = 100;

// Sorts the units of each frame. A unit is an op, or a whole inner frame, which waits for all its
// Enter ops and is waited for by the readers of its Exit ops.
class Scheduler {
 public:
  explicit Scheduler(const Body& body)
      : body_(body), runs_in_(body.size()), output_in_(body.size()), units_(body.size()) {}

  absl::StatusOr<Schedule> Make() {
    for (int id = 0; id < body_.size(); ++id) {
      if (body_[id].runs()) RETURN_IF_ERROR(body_[id].Blame(Place(id)));
    }
    for (int id = 0; id < body_.size(); ++id) {
      if (body_[id].runs()) RETURN_IF_ERROR(body_[id].Blame(CheckReaders(id)));
    }
    RETURN_IF_ERROR(Emit(0));
    return std::move(schedule_);
  }

 private:
  struct Frame {
    int parent = 0;
    int depth = 0;
    int unit = 0;
    std::vector<int> members;
    std::vector<int> invariants;
  };
  struct Unit {
    int frame = 0;  // This says which frame the unit is, unless it is an op.
    int waiting = 0;
    std::vector<int> successors;
  };

  // Returns the ops that must run first. A loop's back edge is not among them.
  std::vector<int> Sources(const Operation& op) const {
    std::vector<int> sources = op.control_inputs;
    for (const TensorId input : op.inputs) sources.push_back(input.node);
    std::erase_if(sources, [&](int id) {
      return !body_[id].runs() || body_[id].flow == Flow::kNextIteration;
    });
    return sources;
  }

  absl::Status Place(int id) {
    const Operation& op = body_[id];
    const std::vector<int> sources = Sources(op);
    const int frame = sources.empty() ? 0 : output_in_[sources[0]];
    for (const int source : sources) {
      if (output_in_[source] != frame) {
        return InvalidArgument("its inputs '", body_[sources[0]].name, "' and '",
                               body_[source].name, "' are in different loops");
      }
      if (body_[source].flow == Flow::kExit) {
        Order(frames_[runs_in_[source]].unit, id);
      } else if (body_[source].flow != Flow::kEnter) {
        Order(source, id);
      }
    }
    runs_in_[id] = frame;
    output_in_[id] = frame;
    frames_[frame].members.push_back(id);
    if (frame == 0 && (op.flow == Flow::kExit || op.flow == Flow::kNextIteration)) {
      return InvalidArgument("it is not inside a loop");
    }
    if (op.flow == Flow::kExit) output_in_[id] = frames_[frame].parent;
    return op.flow == Flow::kEnter ? Enter(id, frame) : absl::OkStatus();
  }

  absl::Status Enter(int id, int parent) {
    const auto name = body_[id].Get<std::string>("frame_name");
    const auto [entry, is_new] = by_name_.try_emplace({parent, name}, frames_.size());
    const int frame = output_in_[id] = entry->second;
    if (is_new) {
      const int unit = static_cast<int>(units_.size());
      units_.push_back({frame});
      frames_[parent].members.push_back(unit);
      frames_.push_back({parent, frames_[parent].depth + 1, unit});
    }
    if (frames_[frame].depth > kMaxLoopNesting) {
      return InvalidArgument("loops are nested over ", kMaxLoopNesting, " deep");
    }
    if (body_[id].Get<bool>("is_constant")) frames_[frame].invariants.push_back(id);
    Order(id, frames_[frame].unit);
    return absl::OkStatus();
  }

  absl::Status CheckReaders(int id) const {
    for (const int reader : body_[id].readers) {
      if (reader == Body::kResult && output_in_[id] != 0) {
        return InvalidArgument("a tensor inside a loop cannot be fetched");
      }
      if (reader != Body::kResult && runs_in_[reader] != output_in_[id]) {
        return InvalidArgument("its reader '", body_[reader].name, "' is in another loop");
      }
    }
    return absl::OkStatus();
  }

  void Order(int first, int second) {
    units_[first].successors.push_back(second);
    ++units_[second].waiting;
  }

  // Otherwise the body's order holds, with a loop as early as it can be. A NextIteration comes
  // last, after the Merge has taken its last value.
  int Rank(int unit) const {
    if (unit >= body_.size()) return -1;
    return body_[unit].flow == Flow::kNextIteration ? body_.size() + unit : unit;
  }

  absl::Status Emit(int frame) {
    std::priority_queue<std::pair<int, int>, std::vector<std::pair<int, int>>, std::greater<>>
        ready;
    for (const int unit : frames_[frame].members) {
      if (units_[unit].waiting == 0) ready.emplace(Rank(unit), unit);
    }
    const int begin = static_cast<int>(schedule_.order.size());
    size_t emitted = 0;
    for (; !ready.empty(); ++emitted) {
      const int unit = ready.top().second;
      ready.pop();
      if (unit < body_.size()) {
        schedule_.order.push_back(unit);
      } else {
        RETURN_IF_ERROR(Emit(units_[unit].frame));
      }
      for (const int successor : units_[unit].successors) {
        if (--units_[successor].waiting == 0) ready.emplace(Rank(successor), successor);
      }
    }
    if (emitted < frames_[frame].members.size())
      return InvalidArgument("a loop needs its own result to start");
    const int end = static_cast<int>(schedule_.order.size());
    if (frame != 0 && end > begin)
      schedule_.loops.push_back({begin, end, frames_[frame].invariants});
    return absl::OkStatus();
  }

  const Body& body_;
  std::vector<int> runs_in_;
  std::vector<int> output_in_;
  std::vector<Unit> units_;
  std::vector<Frame> frames_{1};
  std::map<std::pair<int, std::string>, int> by_name_;
  Schedule schedule_;
};

}  // namespace

absl::StatusOr<Schedule> MakeSchedule(const Body& body) { return Scheduler(body).Make(); }

}  // namespace graphtap
