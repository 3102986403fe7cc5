// The commands that need the runtime are in a second program, libexec/graphtap-models. Loading the
// runtime's libraries would take several times as long as a command such as `ls` does.
#pragma once

#include "program/command.h"

namespace graphtap {

// Returns a stand-in for one command of graphtap-models. Running it replaces this process with that
// program, which gets the same `argv`, so the process id, streams, signals and exit status are
// those that the user's shell knows. It returns only if the program cannot be started.
std::unique_ptr<Command> HandOverCommand(Heading heading, char** argv);

}  // namespace graphtap
