// Making and reading small logs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graphtap/reader/log_reader.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_file_system.h"

namespace graphtap {

// A real directory that is removed with this.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(absl::string_view name) const { return JoinPath(path_, name); }

 private:
  std::string path_;
};

// From an Event in text format.
std::string EventBytes(const std::string& text);

// A serialized Event with the scalar "x".
std::string ScalarEvent(int64_t step);

// A framed ScalarEvent for each step from `first` up to, and not including, `end`.
std::string Scalars(int64_t first, int64_t end);
std::vector<int64_t> Steps(int64_t first, int64_t end);

// Everything that a reader had for now.
struct Seen {
  std::vector<int64_t> steps;
  std::vector<std::string> lines;  // "RUN STEP KIND TAG TEXT", with a scalar for the text.
  std::vector<uint64_t> sequences;
  std::vector<Notice> notices;
};
Seen Drain(LogReader& reader);
Seen ReadAll(const std::string& path, ReadOptions options = {});

inline ReadOptions In(MemoryFileSystem& files, ReadOptions options = {}) {
  options.use_inotify = false;
  options.files = &files;
  options.clock = &files.clock;
  return options;
}

inline auto IsNotice(Notice::Type type) { return Field(&Notice::type, type); }

// The event files of one directory, as paths in name order.
std::vector<std::string> EventFiles(FileSystem& files, const std::string& directory);

// Throws if `condition` is still false after a long time.
void WaitUntil(const std::function<bool()>& condition);

}  // namespace graphtap
