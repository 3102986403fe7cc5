#include "graphtap/base/file_system.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "base/units.h"

namespace graphtap {

absl::Status WritableFile::Append(absl::string_view data) {
  while (!data.empty()) {
    ASSIGN_OR_RETURN(const size_t appended, AppendSome(data));
    data.remove_prefix(appended);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<OwnedFile>> FileSystem::CreateOwned(const std::string& path) {
  return absl::UnimplementedError("cannot append records to " + path);
}

absl::Status FileSystem::CopyPermissions(const std::string& /*from*/, const std::string& /*to*/) {
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadFile(FileSystem& files, const std::string& path,
                                     uint64_t max_bytes) {
  ASSIGN_OR_RETURN(const auto file, files.OpenForReading(path));
  ASSIGN_OR_RETURN(const FileInfo info, file->Stat());
  if (info.size > max_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        path, ": the file has ", info.size, " bytes, and the limit is ", FormatBytes(max_bytes)));
  }
  std::string contents(info.size, '\0');
  ASSIGN_OR_RETURN(const size_t size, file->Read(0, contents));
  contents.resize(size);
  return contents;
}

absl::Status WriteFile(FileSystem& files, const std::string& path, absl::string_view contents,
                       WriteMode mode) {
  ASSIGN_OR_RETURN(const auto file, files.OpenForWriting(path, mode));
  return file->Append(contents);
}

absl::Status ReplaceFile(FileSystem& files, const std::string& path, absl::string_view contents) {
  const std::string draft = path + ".tmp";
  ASSIGN_OR_RETURN(const auto file, files.OpenForWriting(draft, WriteMode::kOverwrite));
  RETURN_IF_ERROR(file->Append(contents));
  // Without this, power loss could keep the rename and lose the bytes.
  RETURN_IF_ERROR(file->Sync());
  return files.Rename(draft, path);
}

std::string JoinPath(absl::string_view directory, absl::string_view name) {
  const bool needs_slash = !directory.empty() && !name.empty() && !absl::EndsWith(directory, "/");
  return absl::StrCat(directory, needs_slash ? "/" : "", name);
}

}  // namespace graphtap
