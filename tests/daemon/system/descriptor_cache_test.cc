#include "daemon/system/descriptor_cache.h"

#include "tests/support/logs.h"

namespace graphtap {
namespace {

TEST(DescriptorCacheTest, ManySegmentsShareFewDescriptors) {
  const auto count_descriptors = [] {
    return Must(LocalFileSystem().List("/proc/self/fd")).size();
  };
  const TempDir dir;
  const std::unique_ptr<FileSystem> files = MakeDescriptorCache(160);
  const size_t before = count_descriptors();
  std::vector<std::unique_ptr<WritableFile>> segments;
  for (int i = 0; i < 300; ++i) {
    segments.push_back(Must(files->CreateOwned(dir / std::to_string(i))));
    Must(segments.back()->Append("a"));
  }
  for (const auto& segment : segments) Must(segment->Append("b"));
  EXPECT_LE(count_descriptors() - before, 160);
  EXPECT_EQ(Must(ReadFile(*files, dir / "299", 10)), "ab");
  Must(files->Remove(dir / "299"));
  EXPECT_THAT(segments.back()->Append("c"), FailsWith("NOT_FOUND"));
}

}  // namespace
}  // namespace graphtap
