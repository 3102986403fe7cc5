#include "writer/segments/run_lock.h"

#include <unistd.h>

#include <array>
#include <cerrno>

#include <absl/strings/ascii.h>
#include <climits>

#include "base/status.h"
#include "base/text.h"

namespace graphtap {
namespace {

std::string LockPath(const std::string& directory) { return JoinPath(directory, "graphtap.lock"); }

std::string DescribeThisProcess() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return absl::StrCat(program_invocation_short_name, " (pid ", getpid(), " on ", host.data(), ")");
}

absl::Status HeldError(FileSystem& files, const std::string& directory) {
  constexpr size_t kMaxHolderBytes = 1024;
  const std::string text = ReadFile(files, LockPath(directory), kMaxHolderBytes).value_or("");
  const std::string holder = EscapeControls(absl::StripAsciiWhitespace(text));
  return absl::UnavailableError(absl::StrCat("the run ", directory, " is being written by ",
                                             holder.empty() ? "another process" : holder));
}

}  // namespace

absl::StatusOr<std::unique_ptr<WritableFile>> LockRun(FileSystem& files,
                                                      const std::string& directory) {
  auto lock = files.OpenForWriting(LockPath(directory), WriteMode::kLock);
  if (absl::IsUnavailable(lock.status())) return HeldError(files, directory);
  // The name only improves an error message, so a full disk need not make this fail.
  if (lock.ok()) (*lock)->Append(DescribeThisProcess() + "\n").IgnoreError();
  return lock;
}

std::optional<uint64_t> IdentifyLock(FileSystem& files, const std::string& directory) {
  const absl::StatusOr<FileInfo> info = files.Stat(LockPath(directory));
  return info.ok() ? std::optional(info->identity) : std::nullopt;
}

absl::Status CheckRunIsUnlocked(FileSystem& files, const std::string& directory) {
  const absl::StatusOr<bool> is_locked = files.IsLocked(LockPath(directory));
  if (absl::IsNotFound(is_locked.status())) return absl::OkStatus();
  RETURN_IF_ERROR(is_locked.status());
  return *is_locked ? HeldError(files, directory) : absl::OkStatus();
}

}  // namespace graphtap
