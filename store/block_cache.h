#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "graphtap/base/mutex.h"

namespace graphtap {

// Holds the most recently used blocks of objects. Readers open a file again and again, and go back
// over a record's start, and none of that should cost a request. Thread-safe.
class BlockCache {
 public:
  static constexpr size_t kMaxBlocks = 1024;

  struct Key {
    std::string object;
    uint64_t version = 0;
    uint64_t index = 0;
    std::strong_ordering operator<=>(const Key&) const = default;
  };
  using Block = std::shared_ptr<const std::string>;

  // Returns the block, or null if it is not in the cache.
  Block Find(const Key& key) ABSL_LOCKS_EXCLUDED(mutex_);

  // Adds a block. It also drops the object's other versions, such as the manifests that each upload
  // replaces.
  void Keep(const Key& key, Block block) ABSL_LOCKS_EXCLUDED(mutex_);

  void AddReader() { ++readers_; }
  void RemoveReader() { --readers_; }

  // Returns how many blocks a reader may fetch ahead without pushing out those of the others.
  size_t ShareOfAReader() const { return kMaxBlocks / 2 / readers_; }

 private:
  std::atomic<size_t> readers_ = 0;
  Mutex mutex_;
  std::list<std::pair<Key, Block>> blocks_ ABSL_GUARDED_BY(mutex_);  // The newest first.
  std::map<Key, std::list<std::pair<Key, Block>>::iterator> places_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
