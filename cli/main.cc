#include "cli/commands.h"

namespace graphtap {
namespace {

std::vector<std::unique_ptr<Command>> AllCommands() {
  std::vector<std::unique_ptr<Command>> commands;
#ifndef GRAPHTAP_LOGS_ONLY
  for (const auto make :
       {RunCommand, BenchCommand, GraphInspectCommand, GraphExtractCommand, GraphFreezeCommand,
        GraphOptimizeCommand, GraphQuantizeCommand, GraphPlaceCommand, GraphReplicateCommand,
        OpsCommand, DevicesCommand, StatusCommand, JobCommand, ReloadCommand, TapCommand,
        UntapCommand, ReplayCommand, DashboardCommand}) {
    commands.push_back(make());
  }
#endif
  for (const auto make : {CatCommand, TailCommand, LsCommand, ExportCommand, VerifyCommand,
                          RepairCommand, RewriteCommand, ArchiveCommand, UnarchiveCommand}) {
    commands.push_back(make());
  }
  return commands;
}

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) {
  return graphtap::RunSubcommand(graphtap::AllCommands(), argc, argv);
}
