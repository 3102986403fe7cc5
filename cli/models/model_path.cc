#include "cli/models/model_path.h"

#include <algorithm>

#include "program/streams.h"
#include "recorder/black_box.h"
#include "recorder/model_versions.h"

namespace graphtap {

std::string ResolveModelPath(const std::string& path, const std::string& fingerprint) {
  const auto versions = ListVersions(path);
  if (!versions || versions->empty()) return path;
  auto chosen = std::find_if(versions->rbegin(), versions->rend(), [&](const auto& version) {
    return fingerprint.empty() || FingerprintModel(version.second).value_or("") == fingerprint;
  });
  if (chosen == versions->rend()) chosen = versions->rbegin();
  Warn("using " + chosen->second);
  return chosen->second;
}

}  // namespace graphtap
