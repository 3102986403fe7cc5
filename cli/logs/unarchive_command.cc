#include "cli/commands.h"
#include "cli/logs/archive.h"

namespace graphtap {
namespace {

class Unarchive final : public Command {
 public:
  Help Describe() const override {
    return {"unarchive", "Turn archives back into the segments that TensorBoard reads.",
            "graphtap unarchive logs/room -o for_tensorboard\ngraphtap unarchive logs"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", spec_.path, "An archive, or a directory tree of them");
    flags.Option("-o,--out", "DIR", directory_,
                 "Copy all files to this new directory, out of the reach of retention");
    flags.RefuseEmpty("--out");
    flags.Option("--run", "GLOB", spec_.read.filter.runs, "Only these runs");
  }

  absl::Status Run() override {
    return directory_.empty() ? ConvertSegments(spec_) : CopyUnarchived(spec_, directory_);
  }

 private:
  ArchiveSpec spec_{.direction = ArchiveDirection::kUnarchive};
  std::string directory_;
};

}  // namespace

std::unique_ptr<Command> UnarchiveCommand() { return std::make_unique<Unarchive>(); }

}  // namespace graphtap
