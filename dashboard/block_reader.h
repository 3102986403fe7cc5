#pragma once

#include <absl/functional/function_ref.h>

#include "dashboard/live_log.h"
#include "graphtap/reader/record_file.h"
#include "reader/events/summary_decoder.h"

namespace graphtap {

// Reads the values of indexed blocks again, from their files. Not thread-safe.
class BlockReader {
 public:
  explicit BlockReader(const LiveLogOptions& log);

  // A block seldom holds a tag's first value, which may be the only one to say what it is.
  void Expect(absl::string_view tag, Kind kind) { summaries_.kinds[tag] = kind; }

  // `visit` may remove values. A file that has been deleted has none.
  absl::Status Read(const Block& block, absl::FunctionRef<void(std::vector<Value>&)> visit);

 private:
  FileSystem& files_;
  const std::string root_;
  SummaryDecoder summaries_{.has_unread_past = true};
  std::unique_ptr<RecordFile> file_;
  Batch batch_;
};

}  // namespace graphtap
