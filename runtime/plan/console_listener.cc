#include <unistd.h>

#include <cstdio>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "base/text.h"
#include "graphtap/runtime/taps.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

class Console final : public Listener {
 public:
  void OnPrint(const PrintEvent& print) override {
    if (absl::StartsWith(print.stream, "file://")) return;
    const bool to_stdout = print.stream == "stdout";
    // The line goes out in one write, so that lines from several threads stay whole.
    std::string line = absl::StrCat(Severity(print.stream), print.text, print.end);
    if (to_stdout ? stdout_is_terminal_ : stderr_is_terminal_) line = EscapeControls(line, "\n\t");
    std::FILE* const stream = to_stdout ? stdout : stderr;
    (void)std::fwrite(line.data(), 1, line.size(), stream);
    (void)std::fflush(stream);
  }

  void OnTap(const TapEvent& tap) override {
    constexpr int kEdgeElements = 3;
    // If it fails the step, the error says the same.
    if (!tap.breach.empty() && !tap.fails_step) OnPrint({tap.node, "log(error)", tap.breach, "\n"});
    if (!tap.is_due || tap.as == Tap::As::kPrint) return;
    std::string text = absl::StrCat(tap.tag, ": ");
    if (tap.as == Tap::As::kTensor) {
      AppendExactElements(tap.value, kEdgeElements, text);
    } else {
      absl::StrAppend(&text, tap.statistics.ToString(), tap.is_too_large ? " (too large)" : "");
    }
    OnPrint({tap.node, "stderr", text, "\n"});
  }

  void OnNumerics(const NumericsEvent& numerics) override {
    if (numerics.fails_step) return;  // The step's error says the same.
    OnPrint({numerics.node, "log(error)", absl::StrCat(numerics.node, ": ", numerics.text), "\n"});
  }

 private:
  static absl::string_view Severity(absl::string_view stream) {
    if (stream == "log(info)") return "I ";
    if (stream == "log(warning)") return "W ";
    return stream == "log(error)" ? "E " : "";
  }

  const bool stdout_is_terminal_ = isatty(STDOUT_FILENO) != 0;
  const bool stderr_is_terminal_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace

Listener& ConsoleListener() {
  static Console console;
  return console;
}

}  // namespace graphtap
