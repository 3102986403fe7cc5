// Numbers from the C++ writer, through the reader, to the text that every command prints.

#include "present/numbers.h"

#include <bit>
#include <charconv>
#include <random>

#include "graphtap/reader/contents.h"
#include "graphtap/writer/run_writer.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

class NumbersTest : public testing::Test {
 protected:
  void ForEachValue(const std::function<void(const Value&)>& visit) {
    const auto reader = Must(LogReader::Open("logs", In(files)));
    for (Batch batch; reader->Next(batch);) std::ranges::for_each(batch.values, visit);
  }

  // Writes each number in both ways, and returns what is printed for it.
  template <typename T>
  std::vector<std::string> Print(const std::vector<T>& numbers) {
    files.RemoveTree("logs");
    const auto run = Must(RunWriter::Open("logs", options));
    for (const T number : numbers) {
      Must(run->Scalar("x", number, 0));
      Must(run->Write(1, Summary().Scalar("x", number)));
    }
    Must(run->Close());
    std::array<std::vector<std::string>, 2> texts;
    ForEachValue(
        [&](const Value& value) { texts.at(value.step).push_back(FormatNumber(value.number())); });
    EXPECT_EQ(texts[0], texts[1]);
    return texts[0];
  }

  // Random bits with a random stretch of zeros at each end, which a narrower type may then hold.
  template <typename T, typename Bits>
  void ExpectRandomNumbersToReadBack() {
    std::mt19937_64 random(sizeof(T));  // NOLINT(cert-msc51-cpp)
    std::vector<T> numbers = {std::numeric_limits<T>::max(), std::numeric_limits<T>::lowest()};
    while (numbers.size() < 3000) {
      const size_t width = 8 * sizeof(T);
      auto bits = static_cast<Bits>(random() << random() % width);
      if (random() % 2 == 0) bits >>= random() % width;
      if (!std::isnan(std::bit_cast<T>(bits))) numbers.push_back(std::bit_cast<T>(bits));
    }
    const std::vector<std::string> texts = Print(numbers);
    ASSERT_EQ(texts.size(), numbers.size());
    for (size_t i = 0; i < numbers.size(); ++i) {
      T read = 0;
      const char* const end = texts[i].data() + texts[i].size();
      if constexpr (std::is_integral_v<T>) {
        ASSERT_EQ(std::from_chars(texts[i].data(), end, read).ptr, end) << texts[i];
      } else {
        read = static_cast<T>(std::strtod(texts[i].c_str(), nullptr));
      }
      ASSERT_EQ(std::bit_cast<Bits>(read), std::bit_cast<Bits>(numbers[i])) << texts[i];
    }
  }

  MemoryFileSystem files;
  WriterOptions options{
      .durability = Durability::kBuffered, .write_timeout = absl::Seconds(60), .files = &files};
};

TEST_F(NumbersTest, EveryTypeReadsBackBitForBit) {
  ExpectRandomNumbersToReadBack<float, uint32_t>();
  ExpectRandomNumbersToReadBack<double, uint64_t>();
  ExpectRandomNumbersToReadBack<int32_t, uint32_t>();
  ExpectRandomNumbersToReadBack<uint32_t, uint32_t>();
  ExpectRandomNumbersToReadBack<int64_t, uint64_t>();
  ExpectRandomNumbersToReadBack<uint64_t, uint64_t>();
}

TEST_F(NumbersTest, EachTypeHasItsOwnDigits) {
  EXPECT_THAT(
      Print<float>({0.1F, 0.7F, 10000.1F, 1073741824.0F, 4194303.75F, 3e38F, 1e-45F, -0.0F}),
      ElementsAre("0.1", "0.7", "10000.1", "1073741824", "4194303.75", "3e+38", "1e-45", "-0.0"));
  EXPECT_THAT(Print<double>({0.1, 0.1F, 0x1p-20, 0x1p64, 1e300, -HUGE_VAL, NAN}),
              ElementsAre("0.1", "0.10000000149011612", "9.5367431640625e-07",
                          "1.8446744073709552e+19", "1e+300", "-inf", "nan"));
  EXPECT_THAT(Print<bool>({true, false}), ElementsAre("1", "0"));
}

TEST_F(NumbersTest, AHistogramCountsWhatFitsNoBucket) {
  const std::vector<double> values = {1, NAN, 2, HUGE_VAL, NAN};
  Must(Must(RunWriter::Open("logs", options))->Write(0, Summary().Histogram("h", values)));
  std::vector<Histogram> histograms;
  ForEachValue([&](const Value& value) { histograms.push_back(DecodeHistogram(value).value()); });
  EXPECT_THAT(histograms, ElementsAre(FieldsAre(testing::_, 2, 3)));
}

}  // namespace
}  // namespace graphtap
