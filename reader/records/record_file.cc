#include "graphtap/reader/record_file.h"

#include <array>
#include <filesystem>

#include "base/status.h"
#include "proto/archive.h"
#include "proto/foreign_file.h"
#include "proto/segment_name.h"
#include "reader/records/compressed_file.h"

namespace graphtap {

absl::StatusOr<std::unique_ptr<RecordFile>> RecordFile::Open(const std::string& path,
                                                             FileSystem& files) {
  std::unique_ptr<RecordFile> file(new RecordFile());
  ASSIGN_OR_RETURN(file->file_, OpenSegment(files, path));
  ASSIGN_OR_RETURN(file->info_, file->file_->Stat());
  ASSIGN_OR_RETURN(file->compressed_, CompressedFile::Detect(file->file_.get()));
  if (file->compressed_ == nullptr) {
    std::array<char, kForeignFileHeadBytes> head;
    ASSIGN_OR_RETURN(const size_t size, file->file_->Read(0, head));
    RETURN_IF_ERROR(RefuseForeignFile(path, {head.data(), size}, Expected::kRecords));
  }
  const std::string name = std::filesystem::path(path).filename();
  file->options_.trust_lengths = SegmentName::Parse(name) || SegmentName::ParseArchive(name);
  file->Seek(0);
  return file;
}

RecordFile::~RecordFile() = default;

void RecordFile::Seek(uint64_t offset, size_t batch_bytes) {
  options_.offset = offset;
  options_.batch_bytes = batch_bytes;
  stream_damage_reported_ = 0;
  reader_ = std::make_unique<RecordReader>(&contents(), options_);
}

void RecordFile::SkipLargePayloads() {
  options_.load_large_payloads = false;
  Seek(offset());
}

absl::Status RecordFile::Read(RecordBatch& batch, OnDoubt on_doubt) {
  RETURN_IF_ERROR(reader_->Read(batch, on_doubt));
  if (!batch.end || compressed_ == nullptr) return absl::OkStatus();
  const std::vector<Damage>& damage = compressed_->damage();
  while (stream_damage_reported_ < damage.size() &&
         damage[stream_damage_reported_].offset < options_.offset) {
    ++stream_damage_reported_;
  }
  if (stream_damage_reported_ < damage.size()) {
    batch.end.reset();
    if (batch.records.empty()) batch.damage = damage[stream_damage_reported_++];
  }
  return absl::OkStatus();
}

ReadableFile& RecordFile::contents() { return compressed_ != nullptr ? *compressed_ : *file_; }

}  // namespace graphtap
