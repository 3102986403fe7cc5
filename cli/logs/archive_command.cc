#include "base/units.h"
#include "cli/commands.h"
#include "cli/logs/archive.h"

namespace graphtap {
namespace {

class Archive final : public Command {
 public:
  Help Describe() const override {
    return {"archive", "Compress graphtap's finished segments in place. graphtap still reads them.",
            "graphtap archive logs --older-than 7d"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", spec_.path, "A segment, or a directory tree of them");
    flags.Option("--run", "GLOB", spec_.read.filter.runs, "Only these runs");
    flags.Parsed("--older-than", "DURATION", spec_.min_age, ParseDuration,
                 "Only segments last written that long ago, such as 24h");
  }

  absl::Status Run() override { return ConvertSegments(spec_); }

 private:
  ArchiveSpec spec_;
};

}  // namespace

std::unique_ptr<Command> ArchiveCommand() { return std::make_unique<Archive>(); }

}  // namespace graphtap
