#include "writer/retention/archiver.h"

#include <filesystem>

#include "base/status.h"
#include "graphtap/writer/retention.h"
#include "proto/archive.h"
#include "proto/archive_format.h"
#include "writer/chunks.h"
#include "writer/retention/without_payloads.h"

namespace graphtap {
namespace {

absl::Status CheckAreEqual(ReadableFile& a, ReadableFile& b) {
  std::string other;
  return ForEachChunk(a, [&](uint64_t offset, absl::string_view chunk) -> absl::Status {
    other.resize(kChunkBytes);
    ASSIGN_OR_RETURN(const size_t got, b.Read(offset, other));
    other.resize(got);
    return chunk == other ? absl::OkStatus()
                          : absl::DataLossError("the archive and the segment differ");
  });
}

// Replaces one form of a segment with the other.
class Conversion {
 public:
  Conversion(FileSystem& files, std::string from, std::string to)
      : files_(files),
        from_(std::move(from)),
        to_(std::move(to)),
        directory_(std::filesystem::path(from_).parent_path()) {
    if (directory_.empty()) directory_ = ".";
  }

  // `write` makes the new copy, and `check` compares it with the old.
  absl::Status Run(absl::FunctionRef<absl::Status(WritableFile&)> write,
                   absl::FunctionRef<absl::Status(std::unique_ptr<ReadableFile>)> check) {
    ASSIGN_OR_RETURN(const auto lock, files_.OpenForWriting(JoinPath(directory_, kScratchLockName),
                                                            WriteMode::kLock));
    const std::string scratch = JoinPath(directory_, kScratchName);
    const auto build_and_rename = [&]() -> absl::Status {
      // A crash here leaves the old copy, and a scratch file that the next try overwrites.
      ASSIGN_OR_RETURN(const auto file, files_.OpenForWriting(scratch, WriteMode::kOverwrite));
      RETURN_IF_ERROR(files_.CopyPermissions(from_, scratch));
      RETURN_IF_ERROR(write(*file));
      RETURN_IF_ERROR(file->Sync());
      ASSIGN_OR_RETURN(std::unique_ptr<ReadableFile> copy, files_.OpenForReading(scratch));
      RETURN_IF_ERROR(check(std::move(copy)));
      // After the rename a crash can leave both copies. Readers then use the plain one, so the old
      // copy must be whole too. This sync also fails if retention has deleted it meanwhile.
      RETURN_IF_ERROR(files_.Sync(from_));
      return files_.Rename(scratch, to_);
    };
    if (absl::Status status = build_and_rename(); !status.ok()) {
      files_.Remove(scratch).IgnoreError();
      return status;
    }
    RETURN_IF_ERROR(files_.Sync(directory_));
    return from_ == to_ ? absl::OkStatus() : files_.Remove(from_);
  }

 private:
  FileSystem& files_;
  const std::string from_;
  const std::string to_;
  std::string directory_;
};

absl::StatusOr<std::string> RequireArchivePath(const std::string& path) {
  std::optional<std::string> archive_path = ArchivePathOf(path);
  if (!archive_path) return InvalidArgument(path, " is not a segment that graphtap wrote");
  return *std::move(archive_path);
}

// Makes `conversion` write an archive of `segment`.
absl::Status WriteArchive(Conversion conversion, ReadableFile& segment,
                          const ArchiveAppender& append) {
  const auto write = [&](WritableFile& file) {
    return EncodeArchive(segment, [&](absl::string_view bytes) { return append(file, bytes); });
  };
  const auto check = [&](std::unique_ptr<ReadableFile> copy) -> absl::Status {
    ASSIGN_OR_RETURN(copy, DecodeArchive(std::move(copy), OnDamagedArchive::kFail));
    return CheckAreEqual(segment, *copy);
  };
  return conversion.Run(write, check);
}

}  // namespace

absl::Status ArchiveSegment(const std::string& path, FileSystem& files,
                            const ArchiveAppender& append) {
  ASSIGN_OR_RETURN(const std::string archive_path, RequireArchivePath(path));
  const auto segment = files.OpenForReading(path);
  if (absl::IsNotFound(segment.status())) return files.Stat(archive_path).status();
  RETURN_IF_ERROR(segment.status());
  return Within(path, WriteArchive({files, path, archive_path}, **segment, append));
}

absl::Status ArchiveWithoutPayloads(const std::string& path, FileSystem& files,
                                    const ArchiveAppender& append) {
  ASSIGN_OR_RETURN(const std::string archive_path, RequireArchivePath(path));
  const std::string& from = files.Stat(path).ok() ? path : archive_path;
  ASSIGN_OR_RETURN(std::unique_ptr<ReadableFile> segment, files.OpenForReading(from));
  if (from == archive_path) {
    ASSIGN_OR_RETURN(segment,
                     Within(from, DecodeArchive(std::move(segment), OnDamagedArchive::kFail)));
  }
  ASSIGN_OR_RETURN(const auto erased, Within(from, WithoutPayloads::Open(std::move(segment))));
  if (!erased->differs()) return absl::OkStatus();
  return Within(from, WriteArchive({files, from, archive_path}, *erased, append));
}

absl::Status ArchiveSegment(const std::string& path, FileSystem& files) {
  return ArchiveSegment(
      path, files, [](WritableFile& file, absl::string_view bytes) { return file.Append(bytes); });
}

absl::Status UnarchiveSegment(const std::string& path, FileSystem& files) {
  ASSIGN_OR_RETURN(const std::string archive_path, RequireArchivePath(path));
  auto archive = files.OpenForReading(archive_path);
  if (absl::IsNotFound(archive.status())) return files.Stat(path).status();
  RETURN_IF_ERROR(Within(archive_path, archive.status()));
  ASSIGN_OR_RETURN(
      const auto segment,
      Within(archive_path, DecodeArchive(*std::move(archive), OnDamagedArchive::kFail)));
  // After a crash both copies can exist. If the plain one differs, someone changed it, so it stays.
  if (const auto existing = files.OpenForReading(path); existing.ok()) {
    RETURN_IF_ERROR(Within(path, CheckAreEqual(*segment, **existing)));
  }
  const auto write = [&](WritableFile& file) {
    return ForEachChunk(*segment,
                        [&](uint64_t, absl::string_view chunk) { return file.Append(chunk); });
  };
  const auto check = [&](std::unique_ptr<ReadableFile> copy) {
    return CheckAreEqual(*segment, *copy);
  };
  return Within(archive_path, Conversion(files, archive_path, path).Run(write, check));
}

}  // namespace graphtap
