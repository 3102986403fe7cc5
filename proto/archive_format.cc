#include "proto/archive_format.h"

#include <array>
#include <optional>
#include <vector>

#include <zstd.h>

#include "base/status.h"
#include "base/units.h"
#include "proto/crc32c.h"

namespace graphtap {
namespace {

constexpr uint32_t kArchiveFormatVersion = 1;
constexpr size_t kFrameBytes = kMiB;
constexpr int kLevel = 9;

// zstd skips any frame whose magic number is 0x184D2A5 and one more digit.
constexpr uint32_t kHeaderMagic = 0x184D2A50;
constexpr uint32_t kSeekTableMagic = 0x184D2A5E;
constexpr uint32_t kSeekFooterMagic = 0x8F92EAB1;
constexpr size_t kSkippablePrefixBytes = 8;
constexpr size_t kSeekFooterBytes = 9;

// The start of an archive. Every later version must start with the same three fields.
struct Header {
  uint32_t magic = kHeaderMagic;
  uint32_t length = 32;
  uint32_t version = kArchiveFormatVersion;
  uint32_t checksum = 0;  // Of the fields below.
  uint64_t size = 0;
  int64_t modified_unix_nanos = 0;
  uint64_t identity = 0;
};

struct SeekEntry {
  uint32_t compressed_bytes = 0;
  uint32_t bytes = 0;
};

template <typename T>
absl::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

uint32_t ChecksumOf(const Header& header) {
  return Crc32c(BytesOf(header).substr(offsetof(Header, size)));
}

std::string EncodeSeekTable(const std::vector<SeekEntry>& entries) {
  const auto count = static_cast<uint32_t>(entries.size());
  const uint32_t length = count * sizeof(SeekEntry) + kSeekFooterBytes;
  std::string table = absl::StrCat(BytesOf(kSeekTableMagic), BytesOf(length));
  for (const SeekEntry& entry : entries) absl::StrAppend(&table, BytesOf(entry));
  absl::StrAppend(&table, BytesOf(count), BytesOf('\0'), BytesOf(kSeekFooterMagic));
  return table;
}

// Returns the offset at which each frame starts, followed by the offset at which the last one ends.
// The result is empty if the seek table does not match the archive's size.
absl::StatusOr<std::vector<uint64_t>> ReadFrameOffsets(ReadableFile& archive,
                                                       uint64_t segment_bytes) {
  ASSIGN_OR_RETURN(const FileInfo info, archive.Stat());
  const uint64_t frames = segment_bytes / kFrameBytes + (segment_bytes % kFrameBytes > 0 ? 1 : 0);
  const uint64_t table_bytes =
      kSkippablePrefixBytes + (frames + 1) * sizeof(SeekEntry) + kSeekFooterBytes;
  if (table_bytes > info.size) return std::vector<uint64_t>();
  std::vector<char> table(table_bytes);
  RETURN_IF_ERROR(archive.Read(info.size - table_bytes, table).status());

  std::vector<uint64_t> offsets;
  uint64_t offset = 0;
  for (uint64_t i = 0; i <= frames; ++i) {  // The first entry is the header's.
    const auto entry = Load<SeekEntry>(&table[kSkippablePrefixBytes + i * sizeof(SeekEntry)]);
    if (entry.compressed_bytes > ZSTD_compressBound(kFrameBytes)) return std::vector<uint64_t>();
    offset += entry.compressed_bytes;
    offsets.push_back(offset);
  }
  return offset + table_bytes == info.size ? offsets : std::vector<uint64_t>();
}

class ArchivedSegment final : public ReadableFile {
 public:
  ArchivedSegment(std::unique_ptr<ReadableFile> archive, const FileInfo& info,
                  std::vector<uint64_t> offsets, bool salvages)
      : archive_(std::move(archive)),
        info_(info),
        offsets_(std::move(offsets)),
        salvages_(salvages) {}

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> into) override {
    size_t done = 0;
    while (done < into.size() && offset + done < info_.size) {
      ASSIGN_OR_RETURN(const absl::string_view frame, Frame((offset + done) / kFrameBytes));
      done += frame.copy(&into[done], into.size() - done, (offset + done) % kFrameBytes);
    }
    return done;
  }

  absl::StatusOr<FileInfo> Stat() override { return info_; }

 private:
  struct Decoded {
    std::optional<uint64_t> index;
    std::string bytes;
  };

  // Returns a frame's uncompressed bytes. Two adjacent frames are cached, because a record that
  // spans them is read twice.
  absl::StatusOr<absl::string_view> Frame(uint64_t index) {
    Decoded& decoded = decoded_[index % decoded_.size()];
    if (decoded.index == index) return decoded.bytes;
    std::vector<char> compressed(offsets_[index + 1] - offsets_[index]);
    RETURN_IF_ERROR(archive_->Read(offsets_[index], compressed).status());
    decoded.index.reset();
    std::string& bytes = decoded.bytes;
    bytes.resize(std::min<uint64_t>(kFrameBytes, info_.size - index * kFrameBytes));
    if (ZSTD_decompress(bytes.data(), bytes.size(), compressed.data(), compressed.size()) !=
        bytes.size()) {
      if (!salvages_)
        return absl::DataLossError(
            absl::StrCat("the frame at offset ", offsets_[index], " is damaged"));
      std::ranges::fill(bytes, '\xff');
    }
    decoded.index = index;
    return bytes;
  }

  const std::unique_ptr<ReadableFile> archive_;
  const FileInfo info_;
  const std::vector<uint64_t> offsets_;
  const bool salvages_;
  std::array<Decoded, 2> decoded_;
};

}  // namespace

absl::Status EncodeArchive(ReadableFile& segment,
                           absl::FunctionRef<absl::Status(absl::string_view)> emit) {
  ASSIGN_OR_RETURN(const FileInfo info, segment.Stat());
  Header header{.size = info.size,
                .modified_unix_nanos = absl::ToUnixNanos(info.modified),
                .identity = info.identity};
  header.checksum = ChecksumOf(header);
  RETURN_IF_ERROR(emit(BytesOf(header)));
  std::vector<SeekEntry> entries = {{sizeof(header), 0}};

  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                   &ZSTD_freeCCtx);
  if (context == nullptr) return absl::ResourceExhaustedError("out of memory");
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::vector<char> plain(std::min<uint64_t>(kFrameBytes, info.size));
  std::vector<char> compressed(ZSTD_compressBound(plain.size()));
  for (uint64_t offset = 0; offset < info.size; offset += kFrameBytes) {
    plain.resize(std::min<uint64_t>(kFrameBytes, info.size - offset));
    ASSIGN_OR_RETURN(const size_t got, segment.Read(offset, plain));
    if (got < plain.size())
      return absl::AbortedError("the segment shrank while it was being archived");
    const size_t size =
        ZSTD_compress2(context.get(), compressed.data(), compressed.size(), plain.data(), got);
    if (ZSTD_isError(size) != 0) return absl::InternalError(ZSTD_getErrorName(size));
    RETURN_IF_ERROR(emit({compressed.data(), size}));
    entries.push_back({static_cast<uint32_t>(size), static_cast<uint32_t>(got)});
  }
  return emit(EncodeSeekTable(entries));
}

absl::StatusOr<FileInfo> ReadArchiveHeader(ReadableFile& archive) {
  std::array<char, sizeof(Header)> bytes{};
  RETURN_IF_ERROR(archive.Read(0, bytes).status());
  const auto header = Load<Header>(bytes.data());
  if (header.magic == kHeaderMagic && header.version > kArchiveFormatVersion) {
    return absl::UnimplementedError(absl::StrCat("the archive has format version ", header.version,
                                                 ", and this graphtap knows up to ",
                                                 kArchiveFormatVersion));
  }
  if (header.magic != kHeaderMagic || header.checksum != ChecksumOf(header)) {
    return absl::DataLossError("the archive's header is damaged");
  }
  return FileInfo{header.size, absl::FromUnixNanos(header.modified_unix_nanos), header.identity};
}

absl::StatusOr<std::unique_ptr<ReadableFile>> DecodeArchive(std::unique_ptr<ReadableFile> archive,
                                                            OnDamagedArchive on_damage) {
  const bool salvages = on_damage == OnDamagedArchive::kSalvage;
  const absl::StatusOr<FileInfo> info = ReadArchiveHeader(*archive);
  if (absl::IsDataLoss(info.status()) && salvages) return archive;
  RETURN_IF_ERROR(info.status());
  ASSIGN_OR_RETURN(std::vector<uint64_t> offsets, ReadFrameOffsets(*archive, info->size));
  if (offsets.empty() && salvages) return archive;
  if (offsets.empty())
    return absl::DataLossError("the archive is cut off, or its seek table is damaged");
  return std::make_unique<ArchivedSegment>(std::move(archive), *info, std::move(offsets), salvages);
}

}  // namespace graphtap
