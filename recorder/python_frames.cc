#include "recorder/python_frames.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

namespace graphtap {
namespace {

constexpr size_t kMaxCodeBytes = 500;
constexpr size_t kMaxTraceFrames = 12;

// Returns the path from the package's name on, or "" if the file is in no installed package.
std::string PathInPackages(const std::string& file) {
  static const LazyRE2 kInstalled = {R"(.*(?:site|dist)-packages[/\\](.*))", RE2::Latin1};
  std::string rest;
  RE2::FullMatch(file, *kInstalled, &rest);
  return rest;
}

}  // namespace

std::vector<PythonFrame> ParseStackTrace(absl::string_view trace) {
  static const LazyRE2 kTraceback = {R"re(\s*File "(.*)", line (\d+), in (.*))re", RE2::Latin1};
  static const LazyRE2 kTorchScript = {R"((\S.*)\((\d+)\): (\S+))", RE2::Latin1};
  std::vector<PythonFrame> frames;
  bool expects_code = false;
  for (const absl::string_view text :
       absl::StrSplit(trace, absl::ByAnyChar("\r\n"), absl::SkipEmpty())) {
    const std::string line(text);
    PythonFrame frame;
    if (RE2::FullMatch(line, *kTraceback, &frame.file, &frame.line, &frame.function)) {
      frames.push_back(std::move(frame));
      expects_code = true;
    } else if (std::exchange(expects_code, false)) {
      frames.back().code = line;
    } else if (RE2::FullMatch(line, *kTorchScript, &frame.file, &frame.line, &frame.function)) {
      frames.insert(frames.begin(), std::move(frame));  // That exporter starts from the innermost.
    }
  }
  return frames;
}

bool IsInFramework(const PythonFrame& frame) {
  static const LazyRE2 kFramework = {
      R"((^|/)(tensorflow/(python|core)|keras/(src|engine|layers)|tf_keras)/|__autograph_generated|^<)"
      R"(|(^|[/\\])torch[/\\](nn|onnx|jit|fx|export|_\w+)\b)",
      RE2::Latin1};
  return RE2::PartialMatch(frame.file, *kFramework);
}

bool IsInPackage(const PythonFrame& frame) { return !PathInPackages(frame.file).empty(); }

std::string FormatSource(absl::string_view file, int64_t line, absl::string_view code) {
  code = absl::StripAsciiWhitespace(code).substr(0, kMaxCodeBytes);
  return absl::StrCat(file, ":", line, code.empty() ? "" : "\n", code);
}

std::string FormatTrace(std::span<const PythonFrame> frames) {
  std::optional<absl::string_view> common;
  for (const PythonFrame& frame : frames) {
    if (IsInPackage(frame)) continue;
    const absl::string_view so_far = common.value_or(frame.file);
    common = so_far.substr(0, std::ranges::mismatch(so_far, frame.file).in1 - so_far.begin());
  }
  const size_t cut = common.value_or("").rfind('/') + 1;
  const auto format = [cut](std::string* out, const PythonFrame& frame) {
    absl::StrAppend(out, IsInPackage(frame) ? PathInPackages(frame.file) : frame.file.substr(cut),
                    ":", frame.line, frame.function.empty() ? "" : " in ", frame.function);
  };
  const size_t shown = std::min(frames.size(), kMaxTraceFrames);
  return absl::StrCat("trace: ", shown < frames.size() ? "... > " : "",
                      absl::StrJoin(frames.last(shown), " > ", format));
}

}  // namespace graphtap
