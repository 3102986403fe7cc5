#include "runtime/checkpoint/bundle_reader.h"

#include "base/status.h"
#include "proto/crc32c.h"
#include "proto/frame.h"
#include "runtime/checkpoint/string_coding.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

constexpr size_t kPieceBytes = 256 << 10;

std::string Locate(const std::string& path, const std::string& name) {
  return absl::StrCat(path, ": tensor '", name, "'");
}

Shape ShapeOf(const proto::BundleEntry& entry) {
  Shape shape;
  for (const auto& dim : entry.shape().dim()) shape.push_back(dim.size());
  return shape;
}

// Returns where `block` lies in a tensor that holds `within`.
View Place(const Slice& block, const Slice& within) {
  View view = RowMajor(within.shape());
  for (size_t i = 0; i < view.strides.size(); ++i) {
    view.offset += (block.starts[i] - within.starts[i]) * view.strides[i];
  }
  return view;
}

// Reads the bytes and returns their CRC32C. It goes by pieces so that each is summed while it is
// still in cache.
absl::StatusOr<uint32_t> ReadAndSum(ReadableFile& file, uint64_t offset, std::span<char> into) {
  uint32_t crc = 0;
  for (size_t done = 0; done < into.size(); done += kPieceBytes) {
    const std::span<char> piece = into.subspan(done, std::min(kPieceBytes, into.size() - done));
    ASSIGN_OR_RETURN(const size_t size, file.Read(offset + done, piece));
    if (size != piece.size()) return absl::DataLossError("the file is cut short");
    crc = Crc32c({piece.data(), size}, crc);
  }
  return crc;
}

// Returns whether the entry is `tensor`, byte for byte.
absl::StatusOr<bool> Holds(ReadableFile& file, const proto::BundleEntry& entry,
                           const Tensor& tensor) {
  if (!tensor.has_value() || DTypeFromProto(entry.dtype()) != tensor.dtype() ||
      ShapeOf(entry) != tensor.shape() || tensor.dtype() == DType::kString ||
      entry.size() != std::ssize(tensor.bytes())) {
    return false;
  }
  const absl::string_view all(tensor.data(), entry.size());
  std::string stored;
  for (size_t done = 0; done < all.size(); done += kPieceBytes) {
    const absl::string_view piece = all.substr(done, kPieceBytes);
    stored.resize(piece.size());
    ASSIGN_OR_RETURN(const size_t size, file.Read(entry.offset() + done, stored));
    if (size != piece.size() || stored != piece) return false;
  }
  return true;
}

absl::StatusOr<Tensor> ReadElements(ReadableFile& file, const proto::BundleEntry& entry) {
  const DType dtype = DTypeFromProto(entry.dtype());
  if (ElementBytes(dtype) == 0 || StorageType(dtype) == DType::kResource) {
    return absl::UnimplementedError("cannot restore a tensor of dtype " + DTypeName(dtype));
  }
  // With these two checks, no entry can claim much more memory than its file has bytes.
  ASSIGN_OR_RETURN(const FileInfo info, file.Stat());
  if (entry.size() > static_cast<int64_t>(info.size) - entry.offset()) {
    return absl::DataLossError("the file is cut short");
  }
  const Shape shape = ShapeOf(entry);
  const __int128_t count = Product(shape);
  if (dtype == DType::kString ? count > entry.size()
                              : count * ElementBytes(dtype) != entry.size()) {
    return absl::DataLossError(
        absl::StrCat(entry.size(), " bytes cannot hold ", DTypeName(dtype), ShapeText(shape)));
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
  uint32_t crc = 0;
  if (dtype == DType::kString) {
    ASSIGN_OR_RETURN(Tensor coded, Tensor::Allocate(DType::kUint8, {entry.size()}));
    RETURN_IF_ERROR(ReadAndSum(file, entry.offset(), coded.mutable_bytes()).status());
    ASSIGN_OR_RETURN(crc, DecodeStrings({coded.data(), coded.bytes().size()},
                                        tensor.mutable_values<std::string>()));
  } else {
    ASSIGN_OR_RETURN(crc, ReadAndSum(file, entry.offset(), tensor.mutable_bytes()));
  }
  if (MaskCrc(crc) != entry.masked_crc32c()) {
    return absl::DataLossError("its checksum does not match");
  }
  if (dtype == DType::kBool) {
    for (char& byte : tensor.mutable_bytes()) byte = static_cast<char>(byte != 0);
  }
  return tensor;
}

}  // namespace

absl::StatusOr<BundleReader> BundleReader::Open(FileSystem& files, const std::string& prefix) {
  ASSIGN_OR_RETURN(BundleIndex index, ReadBundleIndex(files, prefix));
  return BundleReader(files, prefix, std::move(index));
}

std::vector<std::string> BundleReader::ListNames() const {
  std::vector<std::string> names;
  for (const auto& [key, entry] : index_.entries) {
    if (key[0] != '\0') names.push_back(key);
  }
  return names;
}

absl::StatusOr<Tensor> BundleReader::Read(const std::string& name,
                                          const std::optional<Slice>& slice) {
  const auto found = index_.entries.find(name);
  if (found == index_.entries.end()) {
    return absl::NotFoundError(absl::StrCat("Key ", name, " not found in checkpoint ", prefix_));
  }
  const absl::StatusOr<std::vector<Part>> parts = FindParts(name, found->second);
  if (!parts.ok()) {
    return Within(Locate(IndexPath(prefix_), name), absl::DataLossError(parts.status().message()));
  }
  const Shape shape = ShapeOf(found->second);
  if (slice && slice->variable_shape != shape) {
    return InvalidArgument("tensor_name = ", name, "; shape in shape_and_slice spec ",
                           ShapeText(slice->variable_shape),
                           " does not match the shape stored in checkpoint: ", ShapeText(shape));
  }
  return Assemble(name, *parts, slice.value_or(Slice::AllOf(shape)));
}

absl::StatusOr<std::vector<BundleReader::Part>> BundleReader::FindParts(
    const std::string& name, const proto::BundleEntry& entry) const {
  const Slice all = Slice::AllOf(ShapeOf(entry));
  RETURN_IF_ERROR(all.Check());
  std::vector<Part> parts;
  if (entry.slices().empty()) parts.push_back({all, &entry});
  for (const auto& stored : entry.slices()) {
    Slice slice{all.variable_shape};
    for (const auto& extent : stored.extent()) {
      slice.starts.push_back(extent.start());
      slice.lengths.push_back(extent.has_length() ? extent.length() : Slice::kWhole);
    }
    RETURN_IF_ERROR(slice.Check());
    const auto found = index_.entries.find(slice.Key(name));
    if (found == index_.entries.end() || found->second.dtype() != entry.dtype() ||
        ShapeOf(found->second) != slice.shape()) {
      return absl::DataLossError("the entry for one of its slices is missing or damaged");
    }
    parts.push_back({std::move(slice), &found->second});
  }
  return parts;
}

absl::StatusOr<Tensor> BundleReader::Assemble(const std::string& name, std::span<const Part> parts,
                                              const Slice& wanted) {
  const Shape shape = wanted.shape();
  __int128_t covered = 0;
  for (const Part& part : parts) {
    if (part.slice.starts == wanted.starts && part.slice.shape() == shape) {
      return ReadPart(name, part);
    }
    covered += Product(part.slice.Overlap(wanted).lengths);
  }
  if (covered != Product(shape)) {
    return Within(Locate(IndexPath(prefix_), name),
                  absl::DataLossError("its slices leave a gap, or overlap"));
  }
  ASSIGN_OR_RETURN(Tensor tensor, Zeros(DTypeFromProto(parts[0].entry->dtype()), shape));
  for (const Part& part : parts) {
    const Slice block = part.slice.Overlap(wanted);
    if (Product(block.lengths) == 0) continue;
    ASSIGN_OR_RETURN(const Tensor stored, ReadPart(name, part));
    CopyBlock(block.lengths, stored, Place(block, part.slice), tensor, Place(block, wanted));
  }
  return tensor;
}

absl::StatusOr<Tensor> BundleReader::ReadPart(const std::string& name, const Part& part) {
  const std::string path = ShardPath(prefix_, part.entry->shard_id(), index_.shard_count);
  if (path != shard_path_) {
    auto file = files_->OpenForReading(path);
    if (absl::IsNotFound(file.status())) {
      return Within(Locate(path, name), absl::DataLossError("the file is missing"));
    }
    ASSIGN_OR_RETURN(shard_, std::move(file));
    shard_path_ = path;
  }
  Tensor& tensor = by_checksum_[part.entry->masked_crc32c()];
  ASSIGN_OR_RETURN(const bool is_known,
                   Within(Locate(path, name), Holds(*shard_, *part.entry, tensor)));
  if (is_known) return tensor;
  ASSIGN_OR_RETURN(tensor, Within(Locate(path, name), ReadElements(*shard_, *part.entry)));
  return tensor;
}

}  // namespace graphtap
