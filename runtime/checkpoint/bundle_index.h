// The files of a checkpoint, and its index, which is a LevelDB table.
#pragma once

#include <map>
#include <string>

#include "graphtap/base/file_system.h"
#include "graphtap/proto/bundle.pb.h"

namespace graphtap {

struct BundleIndex {
  int shard_count = 1;
  std::map<std::string, proto::BundleEntry> entries;
};

std::string DirectoryOfPrefix(const std::string& prefix);
std::string IndexPath(const std::string& prefix);
std::string ShardPath(const std::string& prefix, int shard, int shard_count);

absl::StatusOr<BundleIndex> ReadBundleIndex(FileSystem& files, const std::string& prefix);
std::string SerializeBundleIndex(const BundleIndex& index);

}  // namespace graphtap
