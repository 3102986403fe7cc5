#include "runtime/checkpoint/bundle_writer.h"

#include "base/status.h"
#include "proto/crc32c.h"
#include "proto/frame.h"
#include "runtime/checkpoint/bundle_commit.h"
#include "runtime/checkpoint/string_coding.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

proto::BundleEntry Describe(DType dtype, const Shape& shape) {
  proto::BundleEntry entry;
  entry.set_dtype(ToProto(dtype));
  *entry.mutable_shape() = ToProto(PartialShape{shape});
  return entry;
}

// A key may come again only to list more slices of the same variable.
absl::Status AddEntry(const std::string& key, const proto::BundleEntry& entry, BundleIndex& index) {
  const auto [found, is_new] = index.entries.try_emplace(key, entry);
  if (is_new) return absl::OkStatus();
  proto::BundleEntry& earlier = found->second;
  if (earlier.slices().empty() || entry.slices().empty() || earlier.dtype() != entry.dtype() ||
      earlier.shape().SerializeAsString() != entry.shape().SerializeAsString()) {
    return InvalidArgument("Adding duplicate key: ", key);
  }
  earlier.mutable_slices()->MergeFrom(entry.slices());
  return absl::OkStatus();
}

// Lists the slice under the variable's name, and returns the key for its elements.
absl::StatusOr<std::string> AddSlice(const SavedTensor& saved, BundleIndex& index) {
  const Slice& slice = *saved.slice;
  if (slice.shape() != saved.tensor.shape()) {
    return InvalidArgument("Slice in shape_and_slice specification does not match the shape of ",
                           "the tensor to save: ", ShapeText(slice.shape()), " vs. ",
                           ShapeText(saved.tensor.shape()));
  }
  if (slice.shape() == slice.variable_shape) return saved.name;
  proto::BundleEntry entry = Describe(saved.tensor.dtype(), slice.variable_shape);
  auto& extents = *entry.add_slices();
  for (size_t i = 0; i < slice.starts.size(); ++i) {
    auto& extent = *extents.add_extent();
    extent.set_start(slice.starts[i]);
    if (slice.lengths[i] != Slice::kWhole) extent.set_length(slice.lengths[i]);
  }
  RETURN_IF_ERROR(AddEntry(saved.name, entry, index));
  return slice.Key(saved.name);
}

absl::StatusOr<proto::BundleEntry> AppendElements(const Tensor& tensor, WritableFile& file) {
  if (!tensor.has_value() || StorageType(tensor.dtype()) == DType::kResource) {
    return absl::UnimplementedError("cannot save a tensor of dtype " + DTypeName(tensor.dtype()));
  }
  std::string coded;
  absl::string_view bytes(tensor.data(), tensor.bytes().size());
  uint32_t crc = 0;
  if (tensor.dtype() == DType::kString) {
    crc = EncodeStrings(tensor.values<std::string>(), coded);
    bytes = coded;
  } else {
    crc = Crc32c(bytes);
  }
  RETURN_IF_ERROR(file.Append(bytes));
  proto::BundleEntry entry = Describe(tensor.dtype(), tensor.shape());
  entry.set_size(std::ssize(bytes));
  entry.set_masked_crc32c(MaskCrc(crc));
  return entry;
}

absl::StatusOr<BundleIndex> WriteShard(FileSystem& files, const std::string& path,
                                       std::span<const SavedTensor> tensors) {
  ASSIGN_OR_RETURN(const auto data, files.OpenForWriting(path, WriteMode::kOverwrite));
  BundleIndex index;
  int64_t offset = 0;
  for (const SavedTensor& saved : tensors) {
    if (saved.name[0] == '\0') return InvalidArgument("a tensor in a checkpoint needs a name");
    ASSIGN_OR_RETURN(const std::string key, saved.slice ? AddSlice(saved, index) : saved.name);
    ASSIGN_OR_RETURN(proto::BundleEntry entry, AppendElements(saved.tensor, *data));
    entry.set_offset(offset);
    offset += entry.size();
    RETURN_IF_ERROR(AddEntry(key, entry, index));
  }
  RETURN_IF_ERROR(data->Sync());
  return index;
}

}  // namespace

absl::Status WriteBundle(FileSystem& files, const std::string& prefix,
                         std::span<const SavedTensor> tensors) {
  ASSIGN_OR_RETURN(const auto commit, BundleCommit::Begin(files, prefix));
  ASSIGN_OR_RETURN(const BundleIndex index, WriteShard(files, commit->draft_path(), tensors));
  return commit->Finish(index, {commit->draft_path()});
}

absl::Status MergeBundles(FileSystem& files, std::span<const std::string> sources,
                          const std::string& prefix) {
  ASSIGN_OR_RETURN(const auto commit, BundleCommit::Begin(files, prefix));
  BundleIndex merged;
  std::map<std::string, int> shard_ids;
  for (const std::string& source : sources) {
    ASSIGN_OR_RETURN(BundleIndex index, ReadBundleIndex(files, source));
    for (auto& [key, entry] : index.entries) {
      const std::string path = ShardPath(source, entry.shard_id(), index.shard_count);
      const int id = shard_ids.try_emplace(path, shard_ids.size()).first->second;
      entry.set_shard_id(entry.slices().empty() ? id : 0);
      RETURN_IF_ERROR(AddEntry(key, entry, merged));
    }
  }
  std::vector<std::string> shards(shard_ids.size());
  for (const auto& [path, id] : shard_ids) {
    RETURN_IF_ERROR(files.Sync(path));  // Whoever wrote it may not have.
    shards[id] = path;
  }
  RETURN_IF_ERROR(commit->Finish(std::move(merged), shards));
  for (const std::string& source : sources) {
    if (source != prefix) files.Remove(IndexPath(source)).IgnoreError();
  }
  return absl::OkStatus();
}

}  // namespace graphtap
