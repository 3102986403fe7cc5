#include "recorder/source_lines.h"

#include <filesystem>
#include <ranges>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <re2/re2.h>

#include "base/units.h"
#include "graphtap/proto/graph.pb.h"
#include "proto/source_trace.h"
#include "proto/wire.h"
#include "recorder/python_frames.h"
#include "runtime/graph/function_library.h"
#include "runtime/graph/origin.h"
#include "runtime/plan/callees.h"

namespace graphtap {
namespace {

constexpr uint64_t kMaxSourceFileBytes = 256 * kMiB;
constexpr size_t kMaxKnownNodes = 10'000;
constexpr absl::string_view kDebugInfoName = "debug/saved_model_debug_info.pb";

// Inside a function, the runtime names a node CALL/NODE. This gives the debug info's name for the
// node, NODE@FUNCTION, and then those of the calls around it. Nothing if there is no such node.
std::vector<std::string> FindDebugKeys(const Graph& graph, absl::string_view function,
                                       absl::string_view name) {
  for (const Node& node : graph.nodes()) {
    if (!absl::StartsWith(name, node.name)) continue;
    const std::string key = absl::StrCat(node.name, "@", function);
    if (name == node.name) return {key};
    if (name[node.name.size()] != '/') continue;
    for (const Callee& callee : CalleesOf(node, graph)) {
      if (!absl::StartsWith(name, callee.prefix)) continue;
      std::vector<std::string> keys = FindDebugKeys(*callee.function->graph, callee.function->name,
                                                    name.substr(callee.prefix.size()));
      if (keys.empty()) continue;
      keys.push_back(key);
      return keys;
    }
  }
  return {};
}

Explanation ExplainFrame(const PythonFrame& frame, std::span<const PythonFrame> frames) {
  return {FormatSource(frame.file, frame.line, frame.code), FormatTrace(frames)};
}

// Lists the functions around a node, given its FindDebugKeys(). Empty if it is in no function.
std::string FormatCalls(const std::vector<std::string>& keys) {
  std::string calls;
  for (const std::string& key : std::views::reverse(keys)) {
    const std::string function = key.substr(key.find('@') + 1);
    if (!function.empty()) absl::StrAppend(&calls, calls.empty() ? "calls: " : " > ", function);
  }
  return calls;
}

void AppendLine(absl::string_view line, std::string& text) {
  absl::StrAppend(&text, text.empty() || line.empty() ? "" : "\n", line);
}

// The source is the innermost frame of the user's own code. If all of the model is from a package,
// it is the innermost outside PyTorch.
Explanation ExplainImported(const proto::NodeDef& node) {
  std::vector<PythonFrame> frames = ParseStackTrace(AttrOrEmpty(node, kStackTraceAttr).s());
  std::erase_if(frames, IsInFramework);
  const auto own = std::find_if_not(frames.rbegin(), frames.rend(), IsInPackage);
  Explanation found;
  if (!frames.empty()) found = ExplainFrame(own != frames.rend() ? *own : frames.back(), frames);
  if (const std::string& module = AttrOrEmpty(node, kModuleAttr).s(); !module.empty())
    AppendLine(absl::StrCat("module: ", module), found.trace);
  return found;
}

}  // namespace

std::string Explanation::ToString() const {
  std::string text;
  for (const std::string& line : SourceAndTraceLines(source, trace)) text += "\n  " + line;
  return text;
}

struct SourceLines::Index {
  void Load(const std::string& path) try {
    const std::string contents =
        ReadFile(LocalFileSystem(), path, kMaxSourceFileBytes).value_or("");
    if (absl::EndsWith(path, kDebugInfoName)) {
      ParseMessage(contents, debug);
    } else if (absl::StrContains(contents, '\x12')) {  // It introduces each op of a binary graph.
      ParseMessage(FindBytes(contents, proto::GraphDef::kDebugInfoFieldNumber), debug);
    } else {
      text = absl::StrReplaceAll(contents, {{"\r\n", "\n"}, {"\r", "\n"}});
    }
  } catch (const MalformedMessage&) {
    debug.Clear();
  }

  void AddImported(const google::protobuf::RepeatedPtrField<proto::NodeDef>& nodes) {
    for (const proto::NodeDef& node : nodes) {
      if (node.attr().contains(kStackTraceAttr) || node.attr().contains(kModuleAttr))
        imported.emplace(AttrOrEmpty(node, kOriginNameAttr).s(), &node);
    }
  }

  // Returns the frames that defined a node, from the outermost in.
  std::vector<PythonFrame> FramesOf(const std::string& key) const {
    const auto id = debug.name_to_trace_id().find(key);
    proto::GraphDebugInfo::StackTrace trace;
    if (id != debug.name_to_trace_id().end() && debug.traces_by_id().contains(id->second)) {
      trace = debug.traces_by_id().at(id->second);
    } else if (debug.traces().contains(key)) {
      trace = debug.traces().at(key);
    }
    std::vector<PythonFrame> frames;
    const auto add = [&](const proto::GraphDebugInfo::FileLineCol& place) {
      if (place.file_index() >= 0 && place.file_index() < debug.files_size())
        frames.push_back(
            {debug.files(place.file_index()), place.line(), place.func(), place.code()});
    };
    std::ranges::for_each(trace.file_line_cols(), add);
    for (const uint64_t frame : trace.frame_id()) {
      if (debug.frames_by_id().contains(frame)) add(debug.frames_by_id().at(frame));
    }
    return frames;
  }

  // Finds the innermost frame of the user's own code, for the node or else for a call around it. If
  // there is none, it takes the outermost frame.
  Explanation FindInCode(const std::vector<std::string>& keys) const {
    Explanation fallback;
    for (const std::string& key : keys) {
      std::vector<PythonFrame> frames = FramesOf(key);
      if (fallback.source.empty() && !frames.empty())
        fallback = ExplainFrame(frames.front(), frames);
      std::erase_if(frames, IsInFramework);
      if (!frames.empty()) return ExplainFrame(frames.back(), frames);
    }
    return fallback;
  }

  // Finds the node's line in a text graph. A function may have a node of the same name, so this
  // gives up if the name appears twice.
  std::string FindInText(const std::string& path, absl::string_view node) const {
    const RE2 pattern(absl::StrCat(R"((?m)^[^#\n]*\bname\s*:\s*["'])",
                                   RE2::QuoteMeta({node.data(), node.size()}), "[\"'].*"),
                      RE2::Latin1);
    re2::StringPiece line;
    if (!pattern.Match(text, 0, text.size(), RE2::UNANCHORED, &line, 1) ||
        pattern.Match(text, line.end() - text.data(), text.size(), RE2::UNANCHORED, nullptr, 0))
      return "";
    return FormatSource(path, 1 + std::count(text.data(), line.data(), '\n'),
                        {line.data(), line.size()});
  }

  proto::GraphDebugInfo debug;
  std::string text;
  // By its shown name, each ONNX node that says where it is from.
  absl::flat_hash_map<absl::string_view, const proto::NodeDef*> imported;
};

SourceLines::SourceLines(const std::string& model_path, std::shared_ptr<const Graph> graph)
    : graph_(std::move(graph)) {
  const std::filesystem::path path = std::filesystem::path(model_path).lexically_normal();
  const std::filesystem::path directory =
      path.stem() == "saved_model" && path.has_extension() ? path.parent_path() : path;
  for (const auto& candidate :
       {directory / std::string(kDebugInfoName), directory / "saved_model.pbtxt", path}) {
    path_ = candidate;
    loaded_ = absl::EndsWithIgnoreCase(path_, ".onnx")
                  ? absl::NotFoundError("its nodes hold their own source lines")
                  : LocalFileSystem().Stat(path_);
    if (loaded_.ok()) return;
  }
}

SourceLines::~SourceLines() = default;

Explanation SourceLines::LookUp(absl::string_view node) {
  const MutexLock lock(mutex_);
  if (const auto found = known_.find(node); found != known_.end()) return found->second;
  if (node.empty()) return {};
  if (index_ == nullptr) {
    index_ = std::make_unique<Index>();
    if (loaded_.ok() && loaded_ == LocalFileSystem().Stat(path_)) index_->Load(path_);
    index_->AddImported(graph_->message().node());
    for (const proto::FunctionDef& function : graph_->message().library().function())
      index_->AddImported(function.node_def());
  }
  if (const auto found = index_->imported.find(node); found != index_->imported.end())
    return ExplainImported(*found->second);
  if (known_.size() >= kMaxKnownNodes) return {};
  const std::vector<std::string> keys = FindDebugKeys(*graph_, "", node);
  Explanation found = index_->text.empty() ? index_->FindInCode(keys)
                                           : Explanation{index_->FindInText(path_, node)};
  AppendLine(FormatCalls(keys), found.trace);
  known_[std::string(node)] = found;
  return found;
}

Explanation SourceLines::Explain(absl::string_view node, absl::string_view site) {
  Explanation found = LookUp(node);
  if (!site.empty() && !absl::StartsWith(found.trace, "trace: "))
    AppendLine(absl::StrCat("node '", node, "', ", site), found.trace);
  return found;
}

std::string SourceLines::Expand(absl::string_view message) {
  static const LazyRE2 kTag = {R"((?s)(.*?)\{\{(function_)?node ([\w./>-]+)\}\})", RE2::Latin1};
  constexpr int kMaxTags = 100;
  std::string text;
  re2::StringPiece rest(message.data(), message.size());
  std::string before;
  std::string is_function;
  std::string name;
  for (int i = 0; i < kMaxTags && RE2::Consume(&rest, *kTag, &before, &is_function, &name); ++i) {
    const std::string source = is_function.empty() ? LookUp(name).source : "";
    absl::StrAppend(&text, before, is_function.empty() ? "node '" : "function '", name, "'");
    if (!source.empty())
      absl::StrAppend(&text, " (defined at ", source.substr(0, source.find('\n')), ")");
  }
  return text.append(rest.data(), rest.size());
}

}  // namespace graphtap
