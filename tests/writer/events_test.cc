#include "graphtap/writer/events.h"

#include "tests/writer/writer_fixture.h"

namespace graphtap {
namespace {

using CopiedEventsTest = WriterFixture;

TEST_F(CopiedEventsTest, ASummaryKeepsTheTimeThatItIsGiven) {
  std::string event;
  EncodeSummary({.wall_time = 12.5, .step = 7}, Summary().Scalar("x", 1).serialized(), event);
  Must(Open()->Append(event));
  EXPECT_THAT(Read().lines, ElementsAre(". 7 scalar x 1"));
  EXPECT_EQ(Events().back().wall_time(), 12.5);
}

TEST_F(CopiedEventsTest, TheHeaderIsTheOneThatStartsASegment) {
  Must(Open()->Close());
  std::string header;
  EncodeHeader(ToWallTime(files.clock.Now()), header);
  EXPECT_EQ(header, Events().at(0).SerializeAsString());
}

TEST_F(CopiedEventsTest, EachStepGetsOneMirrorWhichOnlyTensorBoardSees) {
  const auto run = Open();
  MirrorWriter mirrors(run.get());
  Must(mirrors.Add({.wall_time = 1, .step = 4}, "print/n", "a"));
  Must(mirrors.Add({.wall_time = 2, .step = 4}, "print/n", "b"));
  Must(mirrors.Add({.wall_time = 3, .step = 5}, "print/n", "c"));
  Must(mirrors.Flush());
  Must(mirrors.Flush());

  const std::vector<proto::Event> events = Events();
  ASSERT_THAT(events, SizeIs(3));
  EXPECT_EQ(events[1].step(), 4);
  EXPECT_EQ(events[1].wall_time(), 2);
  EXPECT_EQ(events[1].summary().value(0).tag(), "print/n");
  EXPECT_EQ(events[1].summary().value(0).tensor().string_val(0), "    a\n    b");
  EXPECT_EQ(events[2].step(), 5);
  EXPECT_THAT(Read().lines, IsEmpty());
}

}  // namespace
}  // namespace graphtap
