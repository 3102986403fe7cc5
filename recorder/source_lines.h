#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "graphtap/base/file_system.h"
#include "graphtap/runtime/graph.h"

namespace graphtap {

// Both are empty if nothing is known.
struct Explanation {
  // Indented lines, each after a newline, to follow an error's message.
  std::string ToString() const;

  std::string source;  // "FILE:LINE", and then the code on a line of its own.
  std::string trace;   // Lines: the frames and the calls around it, or else the op and its inputs.
};

// Where a model's nodes were defined: in the user's code if the model has debug info, and otherwise
// in the graph's own file if that is text. It reads nothing until a node fails. Thread-safe.
class SourceLines {
 public:
  SourceLines(const std::string& model_path, std::shared_ptr<const Graph> graph);
  ~SourceLines();

  // `site` is as in ErrorEvent, or empty.
  Explanation Explain(absl::string_view node, absl::string_view site);

  // Puts the node's name and place for each {{node NAME}}, as TensorFlow's Python side does.
  std::string Expand(absl::string_view message);

 private:
  struct Index;

  Explanation LookUp(absl::string_view node);

  const std::shared_ptr<const Graph> graph_;
  std::string path_;
  absl::StatusOr<FileInfo> loaded_;  // A file that has changed since would give wrong lines.

  std::mutex mutex_;
  std::unique_ptr<Index> index_;
  std::map<std::string, Explanation, std::less<>> known_;
};

}  // namespace graphtap
