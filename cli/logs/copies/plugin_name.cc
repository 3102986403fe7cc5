#include "cli/logs/copies/plugin_name.h"

namespace graphtap {
namespace {

absl::string_view PluginOf(Kind kind) {
  switch (kind) {
    case Kind::kScalar:
      return "scalars";
    case Kind::kHistogram:
      return "histograms";
    case Kind::kText:
      return "text";
    case Kind::kImage:
      return "images";
    case Kind::kAudio:
      return "audio";
    default:
      return "";
  }
}

}  // namespace

bool AddPluginName(Kind kind, proto::Summary::Value& value) {
  if (!value.has_tensor() || !value.metadata().plugin_data().plugin_name().empty() ||
      PluginOf(kind).empty()) {
    return false;
  }
  value.mutable_metadata()->mutable_plugin_data()->set_plugin_name(std::string(PluginOf(kind)));
  return true;
}

}  // namespace graphtap
