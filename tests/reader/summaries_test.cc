#include "graphtap/reader/summaries.h"

#include <absl/strings/str_cat.h>

#include "graphtap/reader/log_index.h"
#include "graphtap/reader/requests.h"
#include "graphtap/reader/tag_stats.h"
#include "graphtap/writer/retention.h"
#include "proto/frame.h"
#include "proto/segment_name.h"
#include "reader/summaries/summary_file.h"
#include "tests/reader/random_log.h"

namespace graphtap {
namespace {

constexpr const char* kSummaryCache = "cache";

// Asks every query of the reader library, and writes all that they return into one text.
class Questioner {
 public:
  Questioner(MemoryFileSystem& files, bool uses_summaries)
      : files_(files), places_{uses_summaries, kSummaryCache} {}

  std::string AskAll(const std::vector<Filter>& filters) {
    LoadIndex();
    for (const char* tag : {"loss", "score", "rare", "request"}) AskForCharts(tag);
    for (const Filter& filter : filters) {
      answers_ += "a new filter\n";
      Read(In(files_, {.filter = filter, .summaries = places_}));
      AskForPages(filter);
    }
    return answers_;
  }

  int files_taken_whole() const { return files_taken_whole_; }

 private:
  void Note(const auto&... parts) { absl::StrAppend(&answers_, absl::StrCat(parts, " ")..., "\n"); }

  void NoteBatch(const Batch& batch) {
    for (const Notice& notice : batch.notices) Note(notice.ToString());
    for (const Value& value : batch.values)
      Note(batch.file, value.offset, value.tag, KindName(value.kind));
  }

  void Read(ReadOptions options) {
    const LogListing listing = Must(ListLog("logs", options));
    const auto note = [&](const Batch& batch) { NoteBatch(batch); };
    const auto on_batch = [&](const Batch& batch) {
      for (const Notice& notice : batch.notices) Note(notice.ToString());
    };
    const ResolvedIds ids =
        Must(FindRequests(listing.runs, IdMatch::kWholeOrPrefix, options, on_batch));
    Note(ids.prefixes.size(), ids.missing.size());
    const auto reader = Must(LogReader::Open("logs", options));
    for (Batch batch; reader->Next(batch);) NoteBatch(batch);
    std::ranges::for_each(Must(ReadLast("logs", 5, options)).batches, note);
    for (const LogRun& run : listing.runs) {
      for (const auto& [tag, stats] : Must(CountTags(run, options, on_batch))) {
        Note(tag, stats.count, stats.bytes, stats.first_step, stats.last.step, stats.last.scalar,
             stats.last.wall_time, stats.last_text, KindName(stats.last.kind));
        for (const double mean : stats.means) Note(static_cast<float>(mean));
      }
    }
  }

  void LoadIndex() {
    const auto takes_totals = [](const TotalsOffer& offer) { return offer.suits_charts; };
    const auto reader = Must(
        LogReader::Open("logs", In(files_, {.summaries = places_, .takes_totals = takes_totals})));
    for (Batch batch; reader->Next(batch);) {
      index_.Add(batch);
      if (batch.totals != nullptr) ++files_taken_whole_;
    }
    for (const RunSummary& run : index_.ListRuns()) {
      Note(run.name, run.values, run.prints, run.requests, run.failures, run.dropped,
           run.damaged_bytes, run.extent.steps.last, run.extent.micros.first);
      for (const TagSummary& tag : index_.ListTags(run.name))
        Note(tag.tag, KindName(tag.kind), tag.count, tag.last_step, tag.last_value.nearest);
    }
  }

  void AskForCharts(const std::string& tag) {
    for (const ChartQuery& query : {ChartQuery{.tag = tag, .width = 50},
                                    ChartQuery{.tag = tag, .axis = Axis::kTime, .width = 300},
                                    ChartQuery{.tag = tag, .range = {1234, 1777}, .width = 40}}) {
      const Chart chart = Must(index_.PrepareChart(query)->Run("logs", files_));
      Note("a chart of", tag, chart.bucket_width);
      for (const ChartSeries& series : chart.series) {
        for (const ChartPoint& point : series.points) {
          Note(point.step, point.count, point.nonfinite, point.min.nearest, point.max.nearest,
               std::round(point.mean.nearest * static_cast<double>(point.count - point.nonfinite)));
        }
        for (const ChartPoint& point : series.failures) Note("failure", point.step, point.count);
      }
    }
  }

  void AskForPages(const Filter& filter) {
    for (const bool is_newest_first : {false, true}) {
      EventQuery query{
          .filter = filter, .is_newest_first = is_newest_first, .limit = 7, .summaries = places_};
      for (int i = 0; i < 2; ++i) {
        const EventPage page = Must(index_.PrepareEvents(query)->Run("logs", files_));
        for (const Batch& batch : page.events) NoteBatch(batch);
        if (!page.next) break;
        query.after = page.next;
      }
    }
  }

  MemoryFileSystem& files_;
  const SummaryPlaces places_;
  LogIndex index_;
  int files_taken_whole_ = 0;
  std::string answers_;
};

// Returns the first line that differs, since the answers are far too long to print.
std::string FirstDifference(const std::string& got, const std::string& expected) {
  if (got == expected) return "";
  const size_t at = std::ranges::mismatch(got, expected).in1 - got.begin();
  const size_t from = at - std::min<size_t>(at, 200);
  return absl::StrCat("got:\n", got.substr(from, 400), "\nexpected:\n", expected.substr(from, 400));
}

void SummarizeAll(MemoryFileSystem& files) {
  Must(SummarizeLog("logs", {.cache = kSummaryCache, .files = &files}));
}

std::vector<std::string> SummariesIn(MemoryFileSystem& files) {
  std::vector<std::string> paths;
  for (const LogRun& run : Must(ListLog("logs", In(files))).runs) {
    for (const LogFile& file : run.files) {
      std::string path =
          SummaryPathOf(file.path).value_or(CachedSummaryPath(kSummaryCache, file.path));
      if (files.Stat(path).ok()) paths.push_back(std::move(path));
    }
  }
  return paths;
}

// Flips a bit, cuts the file short, or makes it longer.
void Spoil(MemoryFileSystem& files, const std::string& path, RandomLog& log) {
  std::string bytes = files.Get(path);
  const size_t at = log.Below(bytes.size());
  const uint64_t way = log.Below(6);
  if (way == 0) bytes.resize(at);
  if (way == 1) bytes += "more";
  if (way > 1) bytes[at] ^= 4;
  files.Set(path, bytes);
}

class SummaryPropertyTest : public testing::TestWithParam<uint32_t> {};

TEST_P(SummaryPropertyTest, EveryQueryGivesOneAnswerWithThemAbsentPresentStaleOrDamaged) {
  MemoryFileSystem files;
  RandomLog log(files, GetParam());
  const std::vector<std::string> segments = EventFiles(files, "logs/served");
  if (GetParam() % 3 == 0) Spoil(files, segments[1], log);
  if (GetParam() % 3 == 1) Must(ArchiveSegment(segments[0], files));
  std::vector<Filter> filters(16);
  std::generate(filters.begin() + 1, filters.end(), [&] { return log.PickFilter(); });
  const auto ask = [&] { return Questioner(files, /*uses_summaries=*/true).AskAll(filters); };

  files.bytes_read = 0;
  const std::string absent = ask();
  const uint64_t bytes_without = files.bytes_read;

  SummarizeAll(files);
  const std::vector<std::string> summaries = SummariesIn(files);
  ASSERT_GE(summaries.size(), 5);
  files.bytes_read = 0;
  Questioner with_summaries(files, /*uses_summaries=*/true);
  EXPECT_EQ(FirstDifference(with_summaries.AskAll(filters), absent), "") << "present";
  EXPECT_LT(files.bytes_read, bytes_without * 3 / 4);

  for (const std::string& path : summaries) Spoil(files, path, log);
  EXPECT_EQ(FirstDifference(ask(), absent), "") << "damaged";

  MemoryFileSystem other_files;
  // Inode numbers and modification times both count changes, and no real file shares both with
  // another.
  for (int i = 0; i < 100'000; ++i) other_files.Put("counter", "");
  const RandomLog other_log(other_files, GetParam() + 100);
  SummarizeAll(other_files);
  for (const std::string& path : SummariesIn(other_files)) files.Put(path, other_files.Get(path));
  EXPECT_EQ(FirstDifference(ask(), absent), "") << "those of another log";

  SummarizeAll(files);
  Spoil(files, segments[2], log);
  files.Append("logs/trained/events.out.tfevents.1", Scalars(10, 20));
  const std::string changed = Questioner(files, /*uses_summaries=*/false).AskAll(filters);
  EXPECT_NE(FirstDifference(changed, absent), "");
  EXPECT_EQ(FirstDifference(ask(), changed), "") << "older than their files";
}

INSTANTIATE_TEST_SUITE_P(Seeds, SummaryPropertyTest, testing::Range(0U, 4U));

TEST(SummariesTest, AnIndexThatLoadsFromThemReadsLittleAndGivesTheSameCharts) {
  MemoryFileSystem files;
  Must(files.CreateDirectories("logs/run"));
  constexpr int64_t kStepsPerFile = 5000;
  for (int64_t file = 0; file < 8; ++file) {
    std::string bytes;
    proto::Event event;
    event.mutable_summary()->add_value()->set_tag("loss");
    // Only a large file has room for outlines that are fine enough.
    event.mutable_summary()->mutable_value(0)->set_node_name(std::string(2200, 'n'));
    for (int64_t step = file * kStepsPerFile; step < (file + 1) * kStepsPerFile; ++step) {
      event.set_step(step);
      event.set_wall_time(1.7e9 + static_cast<double>(step));
      event.mutable_summary()->mutable_value(0)->set_simple_value(
          step == 7777 ? NAN : static_cast<float>(step * 7919 % 1000));
      bytes += Frame(event.SerializeAsString());
    }
    files.Put(absl::StrCat("logs/run/tfevents.", file), bytes);
  }
  const std::string absent = Questioner(files, /*uses_summaries=*/false).AskAll({});
  SummarizeAll(files);
  files.bytes_read = 0;
  Questioner with_summaries(files, /*uses_summaries=*/true);
  EXPECT_EQ(FirstDifference(with_summaries.AskAll({}), absent), "");
  EXPECT_EQ(with_summaries.files_taken_whole(), 8);
  EXPECT_THAT(absent, HasSubstr("failure 7777 1"));
  EXPECT_LT(files.bytes_read, 2 * files.Get("logs/run/tfevents.0").size());
}

TEST(SummariesTest, AnIdOrItsPrefixCostsAFewBlocksEvenInACopyOfTheLog) {
  for (const uint32_t seed : {0, 1}) {
    MemoryFileSystem original, copy;
    const RandomLog log(original, seed);
    SummarizeAll(original);
    copy.clock.Advance(absl::Hours(5));
    copy.Put("takes an inode's number", "");
    uint64_t bytes = 0;
    for (const DirectoryEntry& entry : Must(original.List("logs/served"))) {
      const std::string contents = original.Get(JoinPath("logs/served", entry.name));
      copy.Put(JoinPath("copy", entry.name), contents);
      bytes += contents.size();
    }
    const std::string& id = log.ids()[3210];
    for (const Filter& filter :
         {Filter{.requests = {id}}, Filter{.request_prefixes = {id.substr(0, id.size() - 1)}}}) {
      copy.bytes_read = 0;
      EXPECT_THAT(ReadAll("copy", In(copy, {filter})).steps, Contains(3210));
      EXPECT_LT(copy.bytes_read, bytes / 2) << id;
    }
  }
}

TEST(SummariesTest, OneIsKeptOnlyWhileItIsIntactAndItsSegmentIsThere) {
  MemoryFileSystem files;
  RandomLog log(files, 0);
  const std::string segment = EventFiles(files, "logs/served")[0];
  const std::string summary = SummaryPathOf(segment).value();
  const auto summarize = [&] { return Must(SummarizeFile(segment, {.files = &files})).state; };
  EXPECT_EQ(summarize(), SummaryResult::State::kMade);
  EXPECT_FALSE(IsEventFileName(summary));
  Must(ArchiveSegment(segment, files));
  EXPECT_EQ(summarize(), SummaryResult::State::kWasThere);
  Must(UnarchiveSegment(segment, files));
  for (int i = 0; i < 20; ++i) {
    Spoil(files, summary, log);
    EXPECT_EQ(summarize(), SummaryResult::State::kMade);
  }
  EXPECT_EQ(RemoveStraySummaries("logs/served", files), 0);
  Must(files.Remove(segment));
  EXPECT_EQ(RemoveStraySummaries("logs/served", files), 1);
}

TEST(SummariesTest, NoneIsWrittenOnADiskThatIsNearlyFull) {
  MemoryFileSystem files;
  const RandomLog log(files, 0);
  files.capacity = uint64_t{32} << 20;
  EXPECT_THAT(SummarizeLog("logs", {.files = &files}), FailsWith("under 64"));
  EXPECT_THAT(SummariesIn(files), IsEmpty());
}

}  // namespace
}  // namespace graphtap
