#include "graphtap/writer/uploader.h"

#include "graphtap/reader/queries.h"
#include "proto/manifest.h"
#include "tests/writer/writer_fixture.h"

namespace graphtap {
namespace {

class UploaderTest : public WriterFixture {
 protected:
  UploaderTest() {
    Must(store.CreateDirectories("bucket/run"));
    options.max_segment_bytes = 1;
  }

  // Writes a segment for each step, and sends them with a new uploader.
  absl::Status Upload(int64_t first, int64_t end) {
    const auto run = Open();
    for (int64_t step = first; step < end; ++step) Must(run->Append(ScalarEvent(step)));
    Must(run->Close());
    files.bytes_read = 0;
    return Uploader("logs", {.destination = "bucket", .store = &store, .files = &files}).Upload();
  }

  void ExpectTheManifestsToDescribe(int64_t steps) {
    const ReadOptions one_step = In(store, {{.min_step = 100, .max_step = 100}});
    const LogListing listing = Must(ListLog("bucket", one_step));
    EXPECT_THAT(listing.runs.at(0).files, SizeIs(steps));
    EXPECT_EQ(std::ranges::count(listing.runs.at(0).files, true, &LogFile::is_wanted), 1);
    // A reader that opened a segment which it could skip would now meet damage.
    for (const LogFile& file : listing.runs.at(0).files) {
      if (!file.is_wanted) store.Set(file.path, std::string(file.bytes, '?'));
    }
    const Seen seen = ReadAll("bucket", one_step);
    EXPECT_THAT(seen.steps, ElementsAre(100));
    EXPECT_THAT(seen.notices, IsEmpty());
  }

  MemoryFileSystem store;
};

TEST_F(UploaderTest, ARoundCostsNoMoreInAnOldRun) {
  Must(Upload(0, 2000));
  size_t written = 0;
  store.SetHook([&](MemoryFileSystem::Call& call) {
    written += call.accepted_bytes;
    return absl::OkStatus();
  });
  store.bytes_read = 0;
  Must(Upload(2000, 2001));
  const size_t whole_manifest = files.Get("logs/run/graphtap.manifest").size();
  EXPECT_LT(written, whole_manifest / 5);
  EXPECT_LT(store.bytes_read, whole_manifest / 5);
  EXPECT_LT(files.bytes_read, whole_manifest / 5);
  ExpectTheManifestsToDescribe(2001);
}

TEST_F(UploaderTest, OneLongManifestIsDividedEvenThroughAFailure) {
  const auto run = Open();
  for (int64_t step = 0; step < 600; ++step) Must(run->Append(ScalarEvent(step)));
  Must(run->Close());
  for (const std::string& path : Segments())
    store.Put("bucket" + path.substr(path.find('/')), files.Get(path));
  store.Put("bucket/run/graphtap.manifest", files.Get("logs/run/graphtap.manifest"));

  store.SetHook([](MemoryFileSystem::Call& call) {
    return call.path.ends_with(std::string(kManifestName)) ? absl::UnavailableError("down")
                                                           : absl::OkStatus();
  });
  EXPECT_THAT(Upload(600, 601), FailsWith("down"));
  store.SetHook(nullptr);
  Must(Upload(601, 602));
  EXPECT_LE(Must(LoadManifest(store, "bucket/run")).segments.size(), 256);
  ExpectTheManifestsToDescribe(602);
}

TEST_F(UploaderTest, AnotherWritersSegmentOfTheSameNameAndSizeIsNotTakenForOurs) {
  Must(Upload(1, 2));
  files.RemoveTree(kRun);
  EXPECT_THAT(Upload(2, 3), FailsWith("does another host upload under the same name?"));
  EXPECT_EQ(files.Get(Segments().at(0)).size(),
            store.Get(EventFiles(store, "bucket/run").at(0)).size());
  EXPECT_THAT(ReadAll("bucket", In(store)).steps, ElementsAre(1));
}

}  // namespace
}  // namespace graphtap
