#include "dashboard/query_pool.h"

#include <filesystem>
#include <latch>

#include "tests/support/logs.h"

namespace graphtap {
namespace {

TEST(QueryPoolTest, StartsNoThreadUntilItIsUsed) {
  const auto count_threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  const auto before = count_threads();
  const QueryPool pool({.max_threads = 8, .max_waiting = 8});
  EXPECT_LE(count_threads(), before);  // A thread of an earlier test may still be ending.
}

TEST(QueryPoolTest, RunsQueriesSideBySideAndRefusesThosePastItsQueue) {
  std::latch release(1);
  std::atomic<int> started = 0;
  const auto query = [&] {
    ++started;
    release.wait();
  };
  QueryPool pool({.max_threads = 2, .max_waiting = 3});
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(pool.Submit(query).ok());
  WaitUntil([&] { return started == 2; });
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(pool.Submit(query).ok());
  EXPECT_THAT(pool.Submit(query), FailsWith("too many queries waiting"));
  EXPECT_EQ(started, 2);

  release.count_down();
  WaitUntil([&] { return started == 5; });
  EXPECT_TRUE(pool.Submit(query).ok());
  WaitUntil([&] { return started == 6; });
}

}  // namespace
}  // namespace graphtap
