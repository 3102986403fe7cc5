#pragma once

#include <map>
#include <memory>
#include <string>

#include "graphtap/base/file_system.h"
#include "graphtap/base/mutex.h"
#include "graphtap/runtime/graph.h"

namespace graphtap {

// Where a node was defined. Both fields are empty if nothing is known.
struct Explanation {
  // Returns indented lines, each after a newline, to append to an error's message.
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

  // Replaces each {{node NAME}} with the node's name and source line, as TensorFlow does in Python.
  std::string Expand(absl::string_view message);

 private:
  struct Index;

  Explanation LookUp(absl::string_view node);

  const std::shared_ptr<const Graph> graph_;
  std::string path_;

  // The file as it was when the model loaded. If it has changed since, its lines would be wrong.
  absl::StatusOr<FileInfo> loaded_;

  Mutex mutex_;
  std::unique_ptr<Index> index_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Explanation, std::less<>> known_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
