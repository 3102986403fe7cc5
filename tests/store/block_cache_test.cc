#include "store/block_cache.h"

#include <gtest/gtest.h>

namespace graphtap {
namespace {

BlockCache::Block MakeBlock(const char* text) { return std::make_shared<std::string>(text); }

TEST(BlockCacheTest, DropsTheBlockThatWasUsedLongestAgo) {
  BlockCache cache;
  for (uint64_t i = 0; i < BlockCache::kMaxBlocks; ++i) cache.Keep({"a", 1, i}, MakeBlock("a"));
  ASSERT_NE(cache.Find({"a", 1, 0}), nullptr);
  cache.Keep({"b", 1, 0}, MakeBlock("b"));
  EXPECT_NE(cache.Find({"a", 1, 0}), nullptr);
  EXPECT_EQ(cache.Find({"a", 1, 1}), nullptr);
  EXPECT_NE(cache.Find({"a", 1, 2}), nullptr);
}

TEST(BlockCacheTest, KeepsOneVersionOfEachObject) {
  BlockCache cache;
  for (const char* const object : {"a", "c"}) cache.Keep({object, 7, 0}, MakeBlock(object));
  uint64_t old = 0;
  for (const uint64_t version : {5, 9, 2}) {  // Versions are hashes, so they have no order.
    for (const uint64_t index : {1, 0}) cache.Keep({"b", version, index}, MakeBlock("b"));
    for (const uint64_t index : {0, 1}) {
      EXPECT_EQ(cache.Find({"b", old, index}), nullptr);
      EXPECT_NE(cache.Find({"b", version, index}), nullptr);
    }
    old = version;
  }
  EXPECT_EQ(*cache.Find({"a", 7, 0}), "a");
  EXPECT_EQ(*cache.Find({"c", 7, 0}), "c");
}

}  // namespace
}  // namespace graphtap
