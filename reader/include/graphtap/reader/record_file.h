#pragma once

#include <memory>
#include <string>

#include "graphtap/base/file_system.h"
#include "graphtap/proto/record_reader.h"

namespace graphtap {

class CompressedFile;

// The records of one TFRecord file: plain, GZIP, ZLIB or zstd, told apart by content. Offsets count
// uncompressed bytes. Not thread-safe.
class RecordFile {
 public:
  // If `path` is a segment that has been archived, it opens the archive.
  static absl::StatusOr<std::unique_ptr<RecordFile>> Open(const std::string& path,
                                                          FileSystem& files = LocalFileSystem());
  ~RecordFile();

  // Goes on from `offset`. If no record starts there, the next read reports damage.
  void Seek(uint64_t offset, size_t batch_bytes = RecordReaderOptions().batch_bytes);

  // For a reader that only counts: see RecordReaderOptions::load_large_payloads.
  void SkipLargePayloads();

  // Reads as RecordReader::Read() does. Damage to the compression itself comes last, and its length
  // counts compressed bytes.
  absl::Status Read(RecordBatch& batch, OnDoubt on_doubt = OnDoubt::kDecide);

  uint64_t offset() const { return reader_->offset(); }
  bool is_compressed() const { return compressed_ != nullptr; }

  // Describes the file on the disk, as it was when it was opened.
  const FileInfo& info() const { return info_; }

  // Returns the file's uncompressed bytes.
  ReadableFile& contents();

 private:
  RecordFile() = default;

  std::unique_ptr<ReadableFile> file_;
  std::unique_ptr<CompressedFile> compressed_;
  std::unique_ptr<RecordReader> reader_;
  FileInfo info_;
  RecordReaderOptions options_;
  size_t stream_damage_reported_ = 0;
};

}  // namespace graphtap
