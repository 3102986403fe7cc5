#include "proto/wire.h"

#include <gtest/gtest.h>

#include "graphtap/proto/event.pb.h"

namespace graphtap {
namespace {

using proto::Event;

int CountFields(absl::string_view message) {
  int count = 0;
  for (WireReader reader(message); reader.Next(); reader.Skip()) ++count;
  return count;
}

TEST(WireReaderTest, ReadsWhatProtobufWrites) {
  for (const int64_t step : {int64_t{1}, int64_t{127}, int64_t{128}, INT64_MAX, int64_t{-1}}) {
    Event event;
    event.set_wall_time(1.5);
    event.set_step(step);
    event.set_file_version(std::string(200, 'v'));
    const std::string bytes = event.SerializeAsString();
    WireReader reader(bytes);
    ASSERT_TRUE(reader.Next(Fixed64Field(Event::kWallTimeFieldNumber)));
    EXPECT_EQ(reader.GetFixed<double>(), 1.5);
    ASSERT_TRUE(reader.Next(VarintField(Event::kStepFieldNumber)));
    EXPECT_EQ(reader.GetVarint<int64_t>(), step);
    EXPECT_FALSE(reader.Next(VarintField(Event::kFileVersionFieldNumber)));
    EXPECT_EQ(FindBytes(bytes, Event::kFileVersionFieldNumber), event.file_version());
  }
}

TEST(WireReaderTest, AFieldThatIsCutAtAnyByteIsMalformed) {
  for (const std::string field : {"\x08\x81\x81\x01", "\x09whatever", "\x0a\x03one", "\x0dmore"}) {
    EXPECT_EQ(CountFields(field), 1);
    for (size_t size = 1; size < field.size(); ++size)
      EXPECT_THROW(CountFields(field.substr(0, size)), MalformedMessage) << field << " " << size;
  }
}

TEST(WireReaderTest, RefusesWhatNoMessageHolds) {
  const std::string endless_varint = "\x08" + std::string(10, '\x80') + "\x01";
  const std::string length_of_2_to_the_32_plus_1 = "\x0a\x81\x80\x80\x80\x10x";
  for (const std::string& bytes : {std::string("\0\0", 2), std::string("\x0b\x0c"), endless_varint,
                                   length_of_2_to_the_32_plus_1}) {
    EXPECT_THROW(CountFields(bytes), MalformedMessage);
  }
}

}  // namespace
}  // namespace graphtap
