#include "reader/records/compressed_file.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "base/units.h"
#include "proto/frame.h"

namespace graphtap {
namespace {

constexpr absl::string_view kGzipMagic = "\x1f\x8b\x08";
constexpr absl::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
constexpr size_t kChunkBytes = 128 * kKiB;
constexpr size_t kKeptBytes = 512 * kKiB;  // A reader steps back by up to a batch.
constexpr size_t kMaxDamageKept = 65536;

bool IsZstdSkippableFrame(const char* start) { return Load<uint32_t>(start) >> 4 == 0x184D2A5; }

bool IsZlibHeader(const char* start) {
  const int first = static_cast<uint8_t>(start[0]);
  return (first & 0x8f) == 8 && (first << 8 | static_cast<uint8_t>(start[1])) % 31 == 0;
}

}  // namespace

// One trip through the file, with a window on what it decoded last.
class CompressedFile::Scan {
 public:
  explicit Scan(CompressedFile* owner)
      : owner_(*owner), decoder_(Decompressor::Create(owner->compression_)) {}

  uint64_t start() const { return start_; }
  uint64_t end() const { return start_ + window_.size(); }

  // Returns the decoded bytes from `offset` on, which are empty only at the end of the file.
  absl::StatusOr<absl::string_view> At(uint64_t offset) {
    while (offset >= end() && !is_done_) RETURN_IF_ERROR(Advance());
    return absl::ClippedSubstr(window_, offset - start_);
  }

 private:
  absl::Status Advance() {
    if (window_.size() >= 2 * kKeptBytes) {
      start_ += window_.size() - kKeptBytes;
      window_.erase(0, window_.size() - kKeptBytes);
    }
    if (input_.empty()) RETURN_IF_ERROR(Refill(input_end_));
    const bool had_input = !input_.empty();
    const size_t old_size = window_.size();
    window_.resize(old_size + kChunkBytes);
    std::span<char> output(&window_[old_size], kChunkBytes);
    const uint64_t position = input_end_ - input_.size();
    const bool is_valid = decoder_->Decode(input_, output);
    window_.resize(window_.size() - output.size());
    if (!is_valid) return SkipToNextStream(position);
    is_done_ = !had_input && window_.size() == old_size;
    if (is_done_) owner_.size_ = end();
    return absl::OkStatus();
  }

  absl::Status Refill(uint64_t position) {
    buffer_.resize(kChunkBytes);
    ASSIGN_OR_RETURN(const size_t got, owner_.file_->Read(position, buffer_));
    input_ = {buffer_.data(), got};
    input_end_ = position + got;
    return absl::OkStatus();
  }

  // The call that failed was given the input from `tried` on.
  absl::Status SkipToNextStream(uint64_t tried) {
    const absl::string_view magic =
        owner_.compression_ == Compression::kZstd ? kZstdMagic : kGzipMagic;
    const uint64_t failed = input_end_ - input_.size();
    if (failed == tried) input_ = absl::ClippedSubstr(input_, 1);
    while (!absl::StrContains(input_, magic)) {
      const uint64_t old_end = input_end_;
      RETURN_IF_ERROR(Refill(old_end - std::min(input_.size(), magic.size() - 1)));
      if (input_end_ <= old_end) break;
    }
    input_ = absl::ClippedSubstr(input_, input_.find(magic));

    std::vector<Damage>& all = owner_.damage_;
    const uint64_t length = std::max<uint64_t>(input_end_ - input_.size() - failed, 1);
    // Another scan may have been here already.
    if (failures_ == all.size() && all.size() < kMaxDamageKept) all.push_back({end(), length});
    ++failures_;
    return absl::OkStatus();
  }

  CompressedFile& owner_;
  const std::unique_ptr<Decompressor> decoder_;
  std::vector<char> buffer_;
  absl::string_view input_;
  uint64_t input_end_ = 0;
  std::string window_;
  uint64_t start_ = 0;
  size_t failures_ = 0;
  bool is_done_ = false;
};

absl::StatusOr<std::unique_ptr<CompressedFile>> CompressedFile::Detect(ReadableFile* file) {
  std::array<char, kFrameHeaderBytes> start{};
  RETURN_IF_ERROR(file->Read(0, start).status());
  if (CheckedLength(start.data())) return nullptr;
  const absl::string_view bytes(start.data(), start.size());
  if (absl::StartsWith(bytes, kGzipMagic))
    return std::make_unique<CompressedFile>(file, Compression::kGzip);
  if (absl::StartsWith(bytes, kZstdMagic) || IsZstdSkippableFrame(start.data())) {
    return std::make_unique<CompressedFile>(file, Compression::kZstd);
  }
  if (!IsZlibHeader(start.data())) return nullptr;

  // Two bytes prove little: a damaged plain file can start with them.
  constexpr absl::string_view kEmptyStreamEnd("\0\0\0\1", 4);
  auto zlib = std::make_unique<CompressedFile>(file, Compression::kZlib);
  const bool may_be_empty = absl::StrContains(bytes, kEmptyStreamEnd);
  ASSIGN_OR_RETURN(const size_t got, zlib->Read(0, start));
  const bool is_empty_stream = got == 0 && may_be_empty && zlib->damage().empty();
  const bool starts_with_record = got > 0 && CheckedLength(start.data()).has_value();
  if (is_empty_stream || starts_with_record) return zlib;
  return nullptr;
}

CompressedFile::CompressedFile(ReadableFile* file, Compression compression)
    : file_(file), compression_(compression) {}

CompressedFile::~CompressedFile() = default;

// Returns the scan that is nearest behind `offset`. If there is none, one starts again.
CompressedFile::Scan& CompressedFile::ScanFor(uint64_t offset) {
  auto& [ahead, behind] = scans_;
  if (behind != nullptr && behind->start() > ahead->start()) std::swap(ahead, behind);
  if (ahead == nullptr) ahead = std::make_unique<Scan>(this);
  if (ahead->start() <= offset) return *ahead;
  if (behind == nullptr || behind->start() > offset) behind = std::make_unique<Scan>(this);
  return *behind;
}

absl::StatusOr<size_t> CompressedFile::Read(uint64_t offset, std::span<char> into) {
  Scan& scan = ScanFor(offset);
  size_t done = 0;
  while (done < into.size()) {
    ASSIGN_OR_RETURN(const absl::string_view bytes, scan.At(offset + done));
    if (bytes.empty()) break;
    done += bytes.copy(&into[done], into.size() - done);
  }
  return done;
}

absl::StatusOr<FileInfo> CompressedFile::Stat() {
  ASSIGN_OR_RETURN(FileInfo info, file_->Stat());
  if (!size_) RETURN_IF_ERROR(Scan(this).At(std::numeric_limits<uint64_t>::max()).status());
  info.size = size_.value_or(0);
  return info;
}

}  // namespace graphtap
