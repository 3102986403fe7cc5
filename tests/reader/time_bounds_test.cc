#include <cmath>

#include "graphtap/reader/filter.h"
#include "tests/support/matchers.h"
#include "tests/support/scoped_environment.h"

namespace graphtap {
namespace {

class TimeBoundsTest : public testing::Test {
 protected:
  static constexpr double kMidnight = 1798070400;  // 2026-12-24T00:00:00Z.
  static constexpr double kHour = 3600;

  TimeBoundsTest() { variables.Set("TZ", "UTC0"); }

  double Since(absl::string_view text) const { return Must(ParseSince(text, now)); }
  double Until(absl::string_view text, double since = -HUGE_VAL) const {
    return Must(ParseUntil(text, now, since));
  }

  ScopedEnvironment variables;
  absl::Time now = absl::FromUnixSeconds(kMidnight + 12 * kHour);
};

TEST_F(TimeBoundsTest, EachFormOfAMomentGivesThatMoment) {
  for (const char* const text : {"1798081200",
                                 "1798081200.0",
                                 "1798081200000",
                                 "1798081200000000",
                                 "1798081200000000000",
                                 "1.7980812e9",
                                 "@1798081200",
                                 "2026-12-24 03:00",
                                 "2026-12-24  3:00:00",
                                 "2026-12-24T03:00:00Z",
                                 "2026-12-24t03:00:00z",
                                 "2026-12-24 03:00 UTC",
                                 "2026-12-24T12:00+09:00",
                                 "2026-12-23 22:00:00 -0500",
                                 "2026-12-24T04:00:00+01",
                                 "03:00",
                                 " 3:00 ",
                                 "12:00+09:00",
                                 "9h",
                                 "8h 60m",
                                 "540m"}) {
    EXPECT_EQ(Since(text), kMidnight + 3 * kHour) << text;
    EXPECT_EQ(Until(text), kMidnight + 3 * kHour) << text;
  }
  for (const char* const text : {"1798081200.123", "1798081200123", "1798081200123000",
                                 "1798081200123000000", "2026-12-24 03:00:00,123"}) {
    EXPECT_EQ(Since(text), 1798081200.123) << text;
  }
  EXPECT_EQ(Since("0"), 0);
  EXPECT_EQ(Since("@10.5"), 10.5);
}

TEST_F(TimeBoundsTest, AFormThatCouldBeMisreadIsRefused) {
  for (const char* const text : {"10",
                                 "2026",
                                 "0300",
                                 "20261224",
                                 "2026122403",
                                 "202612240300",
                                 "20261224030000",
                                 "20261224T030000Z",
                                 "12/01/2026",
                                 "12-01-26",
                                 "26-12-24",
                                 "24.12.2026",
                                 "2026-12",
                                 "3pm",
                                 "03:00 pm",
                                 "2026-12-24 03",
                                 "2026-12-24 24:00",
                                 "2026-12-24T03:00:00 09:00",
                                 "2026-12-24 03:00 EST",
                                 "03:60",
                                 "1M",
                                 "+10m",
                                 "-10m",
                                 "1798081200s",
                                 "1798081200000ms",
                                 "1,798,081,200",
                                 "0x6b2c8db0",
                                 "inf",
                                 "nan",
                                 "1e99",
                                 "infinite-future",
                                 ""}) {
    EXPECT_THAT(ParseSince(text, now), FailsWith(std::string("'") + text + "'")) << text;
  }
  EXPECT_THAT(ParseSince("2026-02-30", now), FailsWith("there is no day 2026-02-30"));
}

TEST_F(TimeBoundsTest, ADateIsTheWholeLocalDay) {
  variables.Set("TZ", "JST-9");
  EXPECT_EQ(Since("2026-12-24"), kMidnight - 9 * kHour);
  EXPECT_EQ(std::nextafter(Until("2026-12-24"), HUGE_VAL), kMidnight + 15 * kHour);
  EXPECT_EQ(Since("20:00"), kMidnight + 11 * kHour);
}

TEST_F(TimeBoundsTest, APosixRuleChangesTheClocks) {
  variables.Set("TZ", "EST5EDT,M3.2.0,M11.1.0");
  EXPECT_EQ(Since("2026-01-15 12:00"), Since("2026-01-15 17:00Z"));
  EXPECT_EQ(Since("2026-07-15 12:00"), Since("2026-07-15 16:00Z"));
  EXPECT_NEAR(Until("2026-03-08") - Since("2026-03-08"), 23 * kHour, 1e-3);
  EXPECT_NEAR(Until("2026-11-01") - Since("2026-11-01"), 25 * kHour, 1e-3);
  EXPECT_EQ(Since("2026-03-08 02:30"), Since("2026-03-08 07:30Z"));
  EXPECT_EQ(Since("2026-11-01 01:30"), Since("2026-11-01 05:30Z"));
  EXPECT_EQ(Until("2026-11-01 01:30"), Since("2026-11-01 06:30Z"));
}

TEST_F(TimeBoundsTest, ATimeOfDayIsTheLastOneUnlessThatIsBeforeSince) {
  EXPECT_EQ(Since("23:00"), kMidnight - kHour);
  EXPECT_EQ(Until("14:00"), kMidnight - 10 * kHour);
  EXPECT_EQ(Until("14:00", Since("11:00")), kMidnight + 14 * kHour);
  EXPECT_EQ(Until("01:00", Since("11:00")), kMidnight + 25 * kHour);
}

}  // namespace
}  // namespace graphtap
