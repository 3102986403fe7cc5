#include "base/status.h"
#include "cli/commands.h"
#include "cli/models/graph/rewriting.h"
#include "graphtap/proto/graph.pb.h"
#include "present/table.h"
#include "program/streams.h"

namespace graphtap {
namespace {

class PlaceGraph final : public RewritingCommand {
 public:
  Help Describe() const override {
    return {"graph place", "Give each node a device, with the variables spread over several.",
            "graphtap graph place train.pb --ps-tasks 3 --by size -o placed.pb\n"
            "graphtap graph place train.pb --worker /gpu:0 --variables /gpu:0 --variables /gpu:1 "
            "-o placed.pb"};
  }

  void Declare(Flags& flags) override {
    constexpr int64_t kMaxTasks = 65536;
    const auto set_worker = [this](const std::string& text) {
      ASSIGN_OR_RETURN(worker_, DeviceSpec::Parse(text));
      return absl::OkStatus();
    };
    const auto add_device = [this](const std::string& text) {
      ASSIGN_OR_RETURN(options_.variable_devices.emplace_back(), DeviceSpec::Parse(text));
      return absl::OkStatus();
    };
    DeclareShared(flags, /*takes_step=*/false);
    flags.Parsed("--worker", "DEVICE", set_worker,
                 "For all but the variables (/job:worker with --ps-tasks)");
    flags.Count("--ps-tasks", tasks_, 1, kMaxTasks, "Put variables on /job:ps/task:0 and so on");
    flags.Parsed("--variables", "DEVICE", add_device, "Or on this device; repeatable");
    flags.Exclude("--ps-tasks", "--variables");
    flags.Choice("--by", by_, {"turns", "size"}, "How to share them out (turns)");
    flags.Switch("--keep-placed", options_.keeps_placed, "Leave a node that has any device alone");
  }

  absl::StatusOr<Transformed> Rewrite() override {
    if (!worker_ && tasks_ == 0 && options_.variable_devices.empty())
      return WrongUsage("Say where, with --worker, --ps-tasks or --variables.");
    for (int task = 0; task < tasks_; ++task)
      options_.variable_devices.push_back({.job = "ps", .task = task});
    options_.worker = worker_.value_or(tasks_ > 0 ? DeviceSpec{"worker"} : DeviceSpec());
    options_.balances_size = by_ == "size";
    if (!writes_saved_model() && !model_.session->SnapshotVariables().empty())
      Warn("a GraphDef does not hold the variables' values; -o DIR would keep them");
    return Place(*model_.graph, options_);
  }

  absl::Status Report(const Transformed& made) override {
    std::map<std::string, int64_t> counts;
    for (const Node& node : made.graph->nodes()) ++counts[node.message->device()];
    std::vector<std::vector<std::string>> rows = {{"device", "nodes"}};
    for (const auto& [device, count] : counts)
      rows.push_back({device.empty() ? "none" : device, absl::StrCat(count)});
    std::string text;
    AppendTable(std::move(rows), "lr", text);
    return WriteOutput(text);
  }

 private:
  PlaceOptions options_;
  std::optional<DeviceSpec> worker_;
  int64_t tasks_ = 0;
  std::string by_;
};

}  // namespace

std::unique_ptr<Command> GraphPlaceCommand() { return std::make_unique<PlaceGraph>(); }

}  // namespace graphtap
