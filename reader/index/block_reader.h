#pragma once

#include <absl/functional/function_ref.h>

#include "graphtap/reader/record_file.h"
#include "reader/events/summary_decoder.h"
#include "reader/index/index_data.h"

namespace graphtap {

// Reads the values of indexed blocks again, from their files. Not thread-safe.
class BlockReader {
 public:
  // `path` is that of the log. `files` must outlive the reader.
  BlockReader(const std::string& path, FileSystem& files);

  // Tells the reader a tag's kind. A block seldom holds the tag's first value, which may be the
  // only one that names it.
  void SetKind(absl::string_view tag, Kind kind) { summaries_.kinds[tag] = kind; }

  // Calls `visit`, which may remove values, with each batch of the block. If the block's file has
  // been deleted, there is none.
  absl::Status Read(const Block& block, absl::FunctionRef<void(std::vector<Value>&)> visit);

 private:
  FileSystem& files_;
  const std::string root_;
  SummaryDecoder summaries_{.has_unread_past = true};
  std::unique_ptr<RecordFile> file_;
  Batch batch_;
};

}  // namespace graphtap
