#include "cli/logs/new_directory.h"

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "graphtap/store/object_store.h"

namespace graphtap {

absl::Status CreateNewDirectory(const std::string& directory, std::span<const std::string> inputs) {
  if (IsStoreUrl(directory))
    return InvalidArgument(directory, " is in an object store; choose a local directory");
  for (const std::string& input : inputs) {
    if (IsInside(directory, input)) {
      return InvalidArgument(directory, " is inside ", input,
                             ", which must not change; choose a directory outside it");
    }
  }
  RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(directory));
  ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, LocalFileSystem().List(directory));
  return entries.empty() ? absl::OkStatus() : absl::AlreadyExistsError(directory + " is not empty");
}

}  // namespace graphtap
