#pragma once

#include "runtime/checkpoint/bundle_index.h"
#include "runtime/checkpoint/slice.h"

namespace graphtap {

// Reads the tensors of a checkpoint, each straight into its own memory. Equal ones share it, as
// Keras 3 saves every weight twice. Not thread-safe.
class BundleReader {
 public:
  // `files` must outlive the reader.
  static absl::StatusOr<BundleReader> Open(FileSystem& files, const std::string& prefix);

  std::vector<std::string> ListNames() const;

  // Reads all of a tensor, or one slice of it, however it was cut up when it was saved.
  absl::StatusOr<Tensor> Read(const std::string& name, const std::optional<Slice>& slice = {});

 private:
  struct Part {
    Slice slice;
    const proto::BundleEntry* entry;
  };

  BundleReader(FileSystem& files, std::string prefix, BundleIndex index)
      : files_(&files), prefix_(std::move(prefix)), index_(std::move(index)) {}

  absl::StatusOr<std::vector<Part>> FindParts(const std::string& name,
                                              const proto::BundleEntry& entry) const;
  absl::StatusOr<Tensor> Assemble(const std::string& name, std::span<const Part> parts,
                                  const Slice& wanted);
  absl::StatusOr<Tensor> ReadPart(const std::string& name, const Part& part);

  FileSystem* files_;
  std::string prefix_;
  BundleIndex index_;
  std::string shard_path_;
  std::unique_ptr<ReadableFile> shard_;  // This is the shard that was read last.
  std::map<uint32_t, Tensor> by_checksum_;
};

}  // namespace graphtap
