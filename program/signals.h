#pragma once

namespace graphtap {

// Makes SIGINT and SIGTERM end the process at once, until it sets handlers of its own. They do that
// anyway, except in process 1 of a container, for which the kernel drops a signal with no handler.
void EndOnStopSignals();

}  // namespace graphtap
