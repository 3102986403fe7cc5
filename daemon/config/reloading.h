// Which settings a running daemon can change.
#pragma once

#include "daemon/config/config.h"

namespace graphtap {

// Copies the settings that a reload may change. This is the only list of them: a change to any
// other field of Config, one that is added later included, is refused.
void CopyReloadableSettings(const Config& from, Config& to);

// Whether both have the same settings, with the same tokens, certificates and so on.
bool AreAlike(const Config& a, const Config& b);

// Fails, naming the setting, if `next` differs from `running` in one that needs a restart.
absl::Status CheckReloadable(const Config& running, const Config& next);

}  // namespace graphtap
