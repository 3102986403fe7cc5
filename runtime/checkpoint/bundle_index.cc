#include "runtime/checkpoint/bundle_index.h"

#include <leveldb/env.h>
#include <leveldb/table.h>
#include <leveldb/table_builder.h>
#include <snappy.h>

#include <absl/strings/str_cat.h>
#include <google/protobuf/io/coded_stream.h>

#include "base/status.h"
#include "base/units.h"
#include "proto/crc32c.h"

namespace graphtap {
namespace {

constexpr int kVersion = 1;
constexpr uint64_t kMaxIndexBytes = kGiB;

using google::protobuf::io::CodedInputStream;

CodedInputStream ReadCoded(absl::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

// A block holds rows, the offsets of some of them, and the number of those.
bool AreRowsSound(absl::string_view block) {
  if (block.size() < 2 * sizeof(uint32_t)) return false;
  const uint64_t offsets = Load<uint32_t>(block.end() - sizeof(uint32_t));
  if (offsets == 0 || offsets >= block.size() / sizeof(uint32_t)) return false;
  const size_t row_bytes = block.size() - (offsets + 1) * sizeof(uint32_t);
  if (Load<uint32_t>(block.data() + row_bytes) != 0) return false;
  for (auto rows = ReadCoded(block.substr(0, row_bytes)); rows.BytesUntilLimit() > 0;) {
    int shared = 0;
    int key = 0;
    int value = 0;
    if (!rows.ReadVarintSizeAsInt(&shared) || !rows.ReadVarintSizeAsInt(&key) ||
        !rows.ReadVarintSizeAsInt(&value) || !rows.Skip(key) || !rows.Skip(value)) {
      return false;
    }
  }
  return true;
}

// LevelDB trusts a block whose checksum holds, and would read past the end of a made-up one.
bool IsBlockSound(absl::string_view stored) {
  constexpr size_t kTrailerBytes = 5;  // The trailer has the kind of compression and a checksum.
  if (stored.size() < kTrailerBytes) return false;
  const size_t size = stored.size() - kTrailerBytes;
  if (stored[size] == leveldb::kNoCompression) return AreRowsSound(stored.substr(0, size));
  std::string block;
  return snappy::IsValidCompressedBuffer(stored.data(), size) &&
         snappy::Uncompress(stored.data(), size, &block) && block.size() <= kMaxIndexBytes &&
         AreRowsSound(block);
}

class TableSource final : public leveldb::RandomAccessFile {
 public:
  explicit TableSource(absl::string_view bytes) : bytes_(bytes) {}

  // The first read is of the footer, and the rest are of blocks.
  leveldb::Status Read(uint64_t offset, size_t size, leveldb::Slice* result,
                       char* /*scratch*/) const override {
    if (offset > bytes_.size() || size > bytes_.size() - offset ||
        (reads_++ > 0 && !IsBlockSound(bytes_.substr(offset, size)))) {
      return leveldb::Status::Corruption("a block is damaged");
    }
    *result = {bytes_.data() + offset, size};
    return leveldb::Status::OK();
  }

 private:
  const absl::string_view bytes_;
  mutable int64_t reads_ = 0;
};

struct TableSink final : leveldb::WritableFile {
  leveldb::Status Append(const leveldb::Slice& data) override {
    bytes.append(data.data(), data.size());
    return leveldb::Status::OK();
  }
  leveldb::Status Close() override { return leveldb::Status::OK(); }
  leveldb::Status Flush() override { return leveldb::Status::OK(); }
  leveldb::Status Sync() override { return leveldb::Status::OK(); }

  std::string bytes;
};

// The footer has no checksum, and LevelDB would allocate whatever size it gives.
bool IsFooterSound(absl::string_view table) {
  constexpr int kFooterBytes = 48;
  constexpr int kOffsetsAndSizes = 4;
  if (table.size() < kFooterBytes) return false;
  CodedInputStream footer = ReadCoded(table.substr(table.size() - kFooterBytes));
  for (int i = 0; i < kOffsetsAndSizes; ++i) {
    if (uint64_t value = 0; !footer.ReadVarint64(&value) || value > table.size()) return false;
  }
  return true;
}

absl::StatusOr<std::map<std::string, std::string>> ParseTable(absl::string_view bytes) try {
  if (!IsFooterSound(bytes)) return absl::DataLossError("it does not end as an index does");
  TableSource source(bytes);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened = nullptr;
  const leveldb::Status status = leveldb::Table::Open(options, &source, bytes.size(), &opened);
  if (!status.ok()) return absl::DataLossError(status.ToString());
  const std::unique_ptr<leveldb::Table> table(opened);
  leveldb::ReadOptions checked;
  checked.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> row(table->NewIterator(checked));
  std::map<std::string, std::string> rows;
  uint64_t total = 0;  // Keys share their starts, so they could add up to far more than the file.
  for (row->SeekToFirst(); row->Valid(); row->Next()) {
    total += row->key().size() + row->value().size() + 1;
    if (total > kMaxIndexBytes)
      return absl::DataLossError("its rows are over " + FormatBytes(kMaxIndexBytes));
    rows[row->key().ToString()] = row->value().ToString();
  }
  if (!row->status().ok()) return absl::DataLossError(row->status().ToString());
  return rows;
} catch (const std::bad_alloc&) {
  return absl::DataLossError("a block is larger than the file");
}

absl::StatusOr<BundleIndex> ParseIndex(absl::string_view bytes) {
  ASSIGN_OR_RETURN(auto rows, ParseTable(bytes));
  proto::BundleHeader header;
  if (!header.ParseFromString(rows[""]) || header.num_shards() < 0 || rows[""].empty()) {
    return absl::DataLossError("the header is missing or damaged");
  }
  if (header.is_big_endian() || header.version().min_consumer() > kVersion ||
      std::ranges::count(header.version().bad_consumers(), kVersion) > 0) {
    return absl::UnimplementedError("the checkpoint is big-endian, or of a later version");
  }
  rows.erase("");
  BundleIndex index{header.num_shards()};
  for (const auto& [key, value] : rows) {
    proto::BundleEntry& entry = index.entries[key];
    if (!entry.ParseFromString(value) || entry.shard_id() < 0 ||
        entry.shard_id() >= index.shard_count || entry.offset() < 0 || entry.size() < 0) {
      return absl::DataLossError(absl::StrCat("tensor '", key, "': its entry is damaged"));
    }
  }
  return index;
}

}  // namespace

std::string DirectoryOfPrefix(const std::string& prefix) {
  const size_t slash = prefix.rfind('/');
  return slash == std::string::npos ? "." : prefix.substr(0, std::max<size_t>(slash, 1));
}

std::string IndexPath(const std::string& prefix) { return prefix + ".index"; }

std::string ShardPath(const std::string& prefix, int shard, int shard_count) {
  return absl::StrCat(prefix, ".data-", absl::Dec(shard, absl::kZeroPad5), "-of-",
                      absl::Dec(shard_count, absl::kZeroPad5));
}

absl::StatusOr<BundleIndex> ReadBundleIndex(FileSystem& files, const std::string& prefix) {
  const std::string path = IndexPath(prefix);
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(files, path, kMaxIndexBytes));
  return Within(path, ParseIndex(bytes));
}

std::string SerializeBundleIndex(const BundleIndex& index) {
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  TableSink sink;
  leveldb::TableBuilder table(options, &sink);
  proto::BundleHeader header;
  header.set_num_shards(index.shard_count);
  header.mutable_version()->set_producer(kVersion);
  table.Add("", header.SerializeAsString());
  for (const auto& [key, entry] : index.entries) table.Add(key, entry.SerializeAsString());
  table.Finish();  // The sink cannot fail.
  return std::move(sink.bytes);
}

}  // namespace graphtap
