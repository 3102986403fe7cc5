#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace graphtap {

// The blocks of objects that were used last. Readers open a file again and again, and go back over
// a record's start, and none of that should cost a request. Thread-safe.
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

  // Null if it is not here.
  Block Find(const Key& key);

  // Drops the object's other versions, such as the manifests that each upload replaces.
  void Keep(const Key& key, Block block);

  void AddReader() { ++readers_; }
  void RemoveReader() { --readers_; }

  // How many blocks a reader may fetch ahead without pushing out those of the others.
  size_t ShareOfAReader() const { return kMaxBlocks / 2 / readers_; }

 private:
  std::atomic<size_t> readers_ = 0;
  std::mutex mutex_;
  std::list<std::pair<Key, Block>> blocks_;  // The newest first.
  std::map<Key, decltype(blocks_)::iterator> places_;
};

}  // namespace graphtap
