#pragma once

#include <map>
#include <string>
#include <vector>

#include "graphtap/base/file_system.h"
#include "store/client.h"

namespace graphtap {

inline constexpr size_t kMaxListedObjects = 2'000'000;

// Returns an object's FileInfo::identity, which changes when the object is replaced.
uint64_t IdentityOfObject(const ObjectName& name, const std::string& etag);

// A snapshot of all the objects under one name, seen as a tree of files. Immutable.
class StoreListing {
 public:
  // Lists all that is under `root`, with a request for each thousand objects. If nothing is there,
  // it looks for an object named `root`.
  static absl::StatusOr<StoreListing> Fetch(StoreClient& client, const ObjectName& root);

  // Lists only the object of that name, if there is one. This takes one request.
  static absl::StatusOr<StoreListing> FetchOne(StoreClient& client, const ObjectName& name);

  // Both take a key at or under the root. A directory's info changes when its entries do.
  const FileInfo* Find(const std::string& key) const;
  std::vector<DirectoryEntry> List(const std::string& key) const;

 private:
  struct Directory {
    FileInfo info{.is_directory = true};
    std::map<std::string, FileInfo> files;
    std::vector<std::string> subdirectories;
  };

  absl::Status AddPages(StoreClient& client, const ObjectName& root, bool is_one_object);
  void Add(const std::string& key, const FileInfo& info);
  Directory& MakeDirectory(const std::string& key);

  std::map<std::string, Directory> directories_;
  size_t objects_ = 0;
};

}  // namespace graphtap
