#include "store/block_cache.h"

namespace graphtap {

BlockCache::Block BlockCache::Find(const Key& key) {
  const MutexLock lock(mutex_);
  const auto place = places_.find(key);
  if (place == places_.end()) return nullptr;
  blocks_.splice(blocks_.begin(), blocks_, place->second);
  return place->second->second;
}

void BlockCache::Keep(const Key& key, Block block) {
  const MutexLock lock(mutex_);
  auto other = places_.lower_bound({key.object});
  while (other != places_.end() && other->first.object == key.object &&
         other->first.version != key.version) {
    blocks_.erase(other->second);
    other = places_.erase(other);
  }
  if (places_.contains(key)) return;
  places_[key] = blocks_.emplace(blocks_.begin(), key, std::move(block));
  if (blocks_.size() <= kMaxBlocks) return;
  places_.erase(blocks_.back().first);
  blocks_.pop_back();
}

}  // namespace graphtap
