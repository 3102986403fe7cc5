// Helpers that make and read small logs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graphtap/reader/log_reader.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_file_system.h"

namespace graphtap {

// A new directory on the real disk. The destructor removes it.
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

// Serializes an Event that is given in protobuf's text format.
std::string EventBytes(const std::string& text);

// Returns a serialized Event with the scalar "x", whose value is the step.
std::string ScalarEvent(int64_t step);

// Returns a framed ScalarEvent for each step from `first` up to, and not including, `end`.
std::string Scalars(int64_t first, int64_t end);

// Returns the numbers from `first` up to, and not including, `end`.
std::vector<int64_t> Steps(int64_t first, int64_t end);

// Everything that a reader returned before it ran out of data.
struct Seen {
  std::vector<int64_t> steps;
  std::vector<std::string> lines;  // "RUN STEP KIND TAG TEXT", with a scalar for the text.
  std::vector<uint64_t> sequences;
  std::vector<Notice> notices;
};
Seen Drain(LogReader& reader);
Seen ReadAll(const std::string& path, ReadOptions options = {});

// Returns `options`, set to read from `files` and to use their clock.
inline ReadOptions In(MemoryFileSystem& files, ReadOptions options = {}) {
  options.use_inotify = false;
  options.files = &files;
  options.clock = &files.clock;
  return options;
}

inline auto IsNotice(Notice::Type type) { return Field(&Notice::type, type); }

// Returns the paths of the event files in a directory, in name order.
std::vector<std::string> EventFiles(FileSystem& files, const std::string& directory);

// Polls until `condition` holds. Throws if it is still false after a minute.
void WaitUntil(const std::function<bool()>& condition);

}  // namespace graphtap
