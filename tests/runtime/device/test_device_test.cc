// The test device notices each mistake that it is there for.

#include "runtime/device/testing/test_device.h"

#include <csignal>

#include "graphtap/runtime/tensor.h"
#include "tests/support/matchers.h"

namespace graphtap::gpu {
namespace {

class TestDeviceTest : public testing::Test {
 protected:
  static Command Fill(Address to, int32_t count, bool on_side_stream = false) {
    return Move(0, to, count, on_side_stream);
  }
  static Command Move(Address from, Address to, int32_t count, bool on_side_stream = false) {
    Map map{.count = count, .rank = 1, .sizes = {count}};
    map.arrays = {Array{from}, {}, {}, {to}};
    map.strides[0][0] = map.strides[Map::kOutput][0] = 1;
    return {map, on_side_stream};
  }
  absl::Status RunBatch(const std::vector<Command>& batch) {
    Must(stream->Start(batch));
    return stream->Wait();
  }

  Backend& device = TestDevice();
  const std::unique_ptr<Stream> stream = Must(device.OpenStream({}));
  const Address a = Must(device.Allocate(16));
  const Address b = Must(device.Allocate(16));
};

TEST_F(TestDeviceTest, FailsOnMemoryThatIsNotThereToUse) {
  EXPECT_THAT(RunBatch({Move(a, b, 4)}), FailsWith("nothing has written"));
  EXPECT_THAT(RunBatch({Fill(a, 5)}), FailsWith("uses byte 19 of 16"));
  Must(stream->Start({{Fill(a, 4)}}));
  device.Free(a);
  EXPECT_THAT(stream->Wait(), FailsWith("not allocated"));
}

TEST_F(TestDeviceTest, FailsWhenTwoStreamsShareMemoryWithoutWaiting) {
  const std::unique_ptr<Stream> other = Must(device.OpenStream({}));
  Must(other->Start({{Fill(a, 4)}}));
  Must(stream->Start({{Move(a, b, 4)}}));
  Must(other->Wait());
  EXPECT_THAT(stream->Wait(), FailsWith("no synchronisation"));
  EXPECT_EQ(RunBatch({Move(a, b, 4)}), absl::OkStatus());
}

TEST_F(TestDeviceTest, FailsWhenLaterWorkTouchesWhatASideStreamCommandUses) {
  EXPECT_EQ(RunBatch({Fill(a, 4), Move(a, b, 4, true)}), absl::OkStatus());
  EXPECT_THAT(RunBatch({Move(a, b, 4, true), Fill(a, 4)}), FailsWith("no synchronisation"));
  EXPECT_THAT(RunBatch({Fill(a, 4, true), Move(a, b, 4)}), FailsWith("no synchronisation"));
}

TEST_F(TestDeviceTest, FailsWhenTheHostTouchesACopyThatIsUnderWay) {
  Must(stream->Start({{{Copy{false, a, 0, 16}}}}));
  stream->staging()[3] = 1;
  EXPECT_THAT(stream->Wait(), FailsWith("the host wrote over a copy"));
  const volatile char* const arrival = stream->staging() + kStagingBytes / 2;
  Must(stream->Start({{Fill(a, 4), {Copy{true, a, kStagingBytes / 2, 16}}}}));
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto read = [arrival] {
    std::ignore = std::signal(SIGSEGV, SIG_DFL);  // Or a sanitizer would report it.
    static_cast<void>(+*arrival);
  };
  EXPECT_EXIT(read(), testing::KilledBySignal(SIGSEGV), "");
  Must(stream->Wait());
  EXPECT_EQ(+*arrival, 0);
}

TEST(DeviceTensorTest, TheHostCannotReadOne) {
  const Tensor tensor = Tensor::OnDevice(DType::kFloat, {4}, 4, nullptr);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(tensor.Reshaped({2, 2}).values<float>(), "");
  EXPECT_DEATH(tensor.bytes(), "");
}

}  // namespace
}  // namespace graphtap::gpu
