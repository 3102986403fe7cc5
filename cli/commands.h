// Each function makes one subcommand, and is defined in the *_command.cc file of that name.
#pragma once

#include "program/command.h"

namespace graphtap {

// In demo/.
std::unique_ptr<Command> DemoCommand();

// In logs/.
std::unique_ptr<Command> ArchiveCommand();
std::unique_ptr<Command> CatCommand();
std::unique_ptr<Command> DashboardCommand();
std::unique_ptr<Command> DriftCommand();
std::unique_ptr<Command> ExportCommand();
std::unique_ptr<Command> IndexCommand();
std::unique_ptr<Command> LsCommand();
std::unique_ptr<Command> RepairCommand();
std::unique_ptr<Command> RewriteCommand();
std::unique_ptr<Command> TailCommand();
std::unique_ptr<Command> UnarchiveCommand();
std::unique_ptr<Command> VerifyCommand();

// In control/.
std::unique_ptr<Command> JobCommand();
std::unique_ptr<Command> ReloadCommand();
std::unique_ptr<Command> StatusCommand();
std::unique_ptr<Command> TapCommand();
std::unique_ptr<Command> UntapCommand();

// In models/. These are linked only into graphtap-models.
std::unique_ptr<Command> BenchCommand();
std::unique_ptr<Command> DevicesCommand();
std::unique_ptr<Command> GraphExtractCommand();
std::unique_ptr<Command> GraphFreezeCommand();
std::unique_ptr<Command> GraphInspectCommand();
std::unique_ptr<Command> GraphOptimizeCommand();
std::unique_ptr<Command> GraphPlaceCommand();
std::unique_ptr<Command> GraphQuantizeCommand();
std::unique_ptr<Command> GraphReplicateCommand();
std::unique_ptr<Command> OpsCommand();
std::unique_ptr<Command> ProfileCommand();
std::unique_ptr<Command> ReplayCommand();
std::unique_ptr<Command> RunCommand();

}  // namespace graphtap
