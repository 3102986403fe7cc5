#include <filesystem>

#include "base/text.h"
#include "base/units.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

TEST(TextTest, EscapesWhatCouldCommandATerminal) {
  EXPECT_EQ(EscapeControls("a\x1b[2J\r\n\x7f é \xff \xc2\x9b"),
            "a\\x1b[2J\\r\\n\\x7f é \\xff \\u009b");
  EXPECT_EQ(EscapeControls("a\n\tb", "\n"), "a\n\\tb");
}

TEST(TextTest, ReplacesInvalidUtf8) {
  EXPECT_EQ(ToValidUtf8("a\xff"), "a\uFFFD");
  EXPECT_EQ(ToValidUtf8("a\xe2\x82"), "a\uFFFD");
  EXPECT_FALSE(IsValidUtf8("\xed\xa0\x80"));
  EXPECT_TRUE(IsValidUtf8("é€"));
}

TEST(TextTest, SuggestsOnlyNearNames) {
  const std::array<absl::string_view, 2> known = {"MatMul", "Placeholder"};
  EXPECT_EQ(DidYouMean("matmull", known), "; did you mean 'MatMul'?");
  EXPECT_EQ(DidYouMean("Conv2D", known), "");
}

TEST(UnitsTest, ReadsSizesAndDurationsAsPeopleTypeThem) {
  EXPECT_EQ(Must(ParseBytes("64MiB")), 64 * kMiB);
  EXPECT_EQ(Must(ParseBytes(" 1.5 gb")), 1'500'000'000);
  EXPECT_EQ(Must(ParseDuration("1h 30m")), absl::Minutes(90));
  EXPECT_EQ(Must(ParseDuration("7d")), absl::Hours(168));
  for (const char* const bad : {"", "-1MB", "1e30GB", "nan", "12 parsecs"})
    EXPECT_FALSE(ParseBytes(bad).ok()) << bad;
  for (const char* const bad : {"", "-1s", "inf", "10"})
    EXPECT_FALSE(ParseDuration(bad).ok()) << bad;
  EXPECT_EQ(FormatBytes(1536), "1.5 KiB");
}

TEST(FileSystemTest, ALockExcludesOthersUntilItIsClosed) {
  const TempDir dir;
  FileSystem& files = LocalFileSystem();
  auto lock = Must(files.OpenForWriting(dir / "lock", WriteMode::kLock));
  Must(lock->Append("mine"));
  EXPECT_THAT(files.OpenForWriting(dir / "lock", WriteMode::kLock), FailsWith("UNAVAILABLE"));
  EXPECT_EQ(Must(ReadFile(files, dir / "lock", 100)), "mine");
  lock.reset();
  EXPECT_FALSE(Must(files.IsLocked(dir / "lock")));
}

TEST(FileSystemTest, ALinkDoesNotLeadInside) {
  const TempDir dir;
  std::filesystem::create_directories(dir / "in");
  std::filesystem::create_symlink(dir / "nowhere", dir / "in/dangling");
  std::filesystem::create_directory_symlink(dir.path(), dir / "in/up");
  EXPECT_TRUE(IsInside(dir / "in/new/file", dir / "in/"));
  for (const char* const name : {"in/../file", "inner", "in/dangling", "in/up/file"}) {
    EXPECT_FALSE(IsInside(dir / name, dir / "in")) << name;
  }
}

}  // namespace
}  // namespace graphtap
