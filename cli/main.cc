// graphtap: the commands for logs and for daemons. hand_over.h explains the commands for models.

#include "cli/commands.h"
#include "cli/hand_over.h"
#include "cli/models/headings.h"

namespace graphtap {
namespace {

// Returns the commands in the order in which --help lists them.
std::vector<std::unique_ptr<Command>> AllCommands([[maybe_unused]] char** argv) {
  std::vector<std::unique_ptr<Command>> commands;
#ifndef GRAPHTAP_LOGS_ONLY
  commands.push_back(DemoCommand());
  for (const Heading heading :
       {kRunHeading, kBenchHeading, kGraphHeading, kOpsHeading, kDevicesHeading}) {
    commands.push_back(HandOverCommand(heading, argv));
  }
  for (const auto make : {StatusCommand, JobCommand, ReloadCommand, TapCommand, UntapCommand}) {
    commands.push_back(make());
  }
  commands.push_back(HandOverCommand(kReplayHeading, argv));
  commands.push_back(HandOverCommand(kProfileHeading, argv));
  commands.push_back(DashboardCommand());
#endif
  for (const auto make :
       {CatCommand, TailCommand, LsCommand, ExportCommand, DriftCommand, IndexCommand,
        VerifyCommand, RepairCommand, RewriteCommand, ArchiveCommand, UnarchiveCommand}) {
    commands.push_back(make());
  }
  return commands;
}

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) {
  return graphtap::RunSubcommand(graphtap::AllCommands(argv), /*groups=*/{}, argc, argv);
}
