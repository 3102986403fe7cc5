// graphtap-models: the commands that need the runtime. graphtap starts it; see cli/hand_over.h.

#include "cli/commands.h"
#include "cli/models/headings.h"

namespace graphtap {
namespace {

std::vector<std::unique_ptr<Command>> ModelCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make :
       {RunCommand, BenchCommand, GraphInspectCommand, GraphExtractCommand, GraphFreezeCommand,
        GraphOptimizeCommand, GraphQuantizeCommand, GraphPlaceCommand, GraphReplicateCommand,
        OpsCommand, DevicesCommand, ReplayCommand, ProfileCommand}) {
    commands.push_back(make());
  }
  return commands;
}

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) {
  return graphtap::RunSubcommand(graphtap::ModelCommands(), {graphtap::kGraphHeading}, argc, argv);
}
