#pragma once

#include <memory>
#include <string>

#include "graphtap/base/file_system.h"

namespace graphtap {

// The file that a writer is appending to. Another program may delete, move, replace or cut it at
// any time, and writes then still succeed, but reach no reader. Not thread-safe.
class LiveSegment {
 public:
  // `files` must outlive the segment.
  static absl::StatusOr<std::unique_ptr<LiveSegment>> Create(FileSystem* files, std::string path);

  // Appends as much of `bytes` as it can, and adds that number to `written`.
  absl::Status Append(absl::string_view bytes, size_t& written);

  // Whether the segment's name still leads to this file, and the file holds only what was appended.
  bool IsInPlace() const;

  // The next two are for a segment that is not in place.

  // Removes the bytes that were last appended, so that a file which was only moved does not have
  // them as well as the next segment.
  void UndoAppend(absl::string_view bytes);

  // If an older copy has taken the file's place, as after rsync, adds what that lacks. Returns
  // whether the name now leads to all that was appended.
  bool CompleteCopy();

 private:
  LiveSegment(FileSystem* files, std::string path, std::unique_ptr<OwnedFile> file,
              uint64_t identity)
      : files_(*files), path_(std::move(path)), file_(std::move(file)), identity_(identity) {}

  absl::Status AppendToCopy();

  FileSystem& files_;
  const std::string path_;
  const std::unique_ptr<OwnedFile> file_;
  const uint64_t identity_;
  uint64_t size_ = 0;
};

}  // namespace graphtap
