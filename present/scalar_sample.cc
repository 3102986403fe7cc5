#include "present/scalar_sample.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "base/text.h"
#include "present/numbers.h"

namespace graphtap {
namespace {

// One label that is not UTF-8 would fail the whole scrape, and so would two that became alike.
std::string EscapeLabel(absl::string_view text) {
  return absl::StrReplaceAll(IsValidUtf8(text) ? std::string(text) : EscapeControls(text),
                             {{"\\", R"(\\)"}, {"\"", R"(\")"}, {"\n", R"(\n)"}});
}

std::string FormatSample(Number value) {
  if (std::isnan(value.nearest)) return "NaN";
  if (std::isinf(value.nearest)) return value.nearest > 0 ? "+Inf" : "-Inf";
  value.is_float32 = false;  // Prometheus reads every sample as a double.
  return FormatNumber(value);
}

}  // namespace

void AppendScalarSample(absl::string_view name, absl::string_view help, absl::string_view run,
                        absl::string_view tag, Number value, std::string& family) {
  if (family.empty()) {
    family =
        absl::StrCat("# HELP graphtap_", name, " ", help, "\n# TYPE graphtap_", name, " gauge\n");
  }
  absl::StrAppend(&family, "graphtap_", name, "{run=\"", EscapeLabel(run), "\",tag=\"",
                  EscapeLabel(tag), "\"} ", FormatSample(value), "\n");
}

}  // namespace graphtap
