#include "recorder/output_check.h"

#include <cmath>
#include <cstring>

#include <absl/strings/str_cat.h>

#include "recorder/run_step.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

// "y" is the logarithm of "x", which is printed twice at most. "noisy" adds a random number to it.
constexpr const char* kLogarithmGraph = R"(
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "print" op: "Print" input: ["x", "x"] attr { key: "first_n" value { i: 2 } } }
  node { name: "log" op: "Log" input: "print" }
  node { name: "y" op: "Neg" input: "log" }
  node { name: "shape" op: "Shape" input: "x" }
  node { name: "noise" op: "RandomUniform" input: "shape"
         attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "noisy" op: "AddV2" input: ["y", "noise"] }
)";

TEST(FindBadOutputTest, ItSeesANonFiniteElementOfEveryFloatTypeInEveryPlace) {
  const std::vector<std::tuple<DType, size_t, uint64_t>> infinities = {
      {DType::kHalf, 2, 0x7c00},           {DType::kBfloat16, 2, 0xff80},
      {DType::kFloat, 4, 0x7f80'0000},     {DType::kDouble, 8, 0xfff0'0000'0000'0000},
      {DType::kComplex64, 4, 0xff80'0000}, {DType::kComplex128, 8, 0x7ff0'0000'0000'0000}};
  for (const auto& [dtype, width, infinity] : infinities) {
    std::vector<Tensor> outputs = {Tensor::Of<int32_t>({1}, {0x7f80'0000}),
                                   Must(Tensor::Allocate(dtype, {37}))};
    const size_t bytes = outputs[1].bytes().size();
    char* const data = outputs[1].mutable_bytes().data();
    for (size_t at = 0; at < bytes; at += width) {
      const auto put = [&, size = width](uint64_t bits) { std::memcpy(data + at, &bits, size); };
      std::memset(data, 0, bytes);
      put(infinity - 1);
      EXPECT_EQ(FindBadOutput(OutputCheck::kNonFinite, outputs), nullptr);
      put(infinity);
      EXPECT_EQ(FindBadOutput(OutputCheck::kNonFinite, outputs), &outputs[1]);
      EXPECT_EQ(FindBadOutput(OutputCheck::kNan, outputs), nullptr);
      put(infinity + 1);
      EXPECT_EQ(FindBadOutput(OutputCheck::kNan, outputs), &outputs[1]) << DTypeName(dtype);
      EXPECT_EQ(FindBadOutput(OutputCheck::kOff, outputs), nullptr);
    }
  }
}

class OutputCheckTest : public testing::Test {
 protected:
  Model Load(const std::string& fetch) {
    Must(WriteFile(LocalFileSystem(), dir / "m.pbtxt", kLogarithmGraph));
    return Must(Model::Load({.path = dir / "m.pbtxt",
                             .fetches = {fetch},
                             .streamed = {"x"},
                             .check_outputs = OutputCheck::kNonFinite}));
  }

  // Returns whether the step was marked.
  bool Run(Model& model, float x) {
    const Tensor feed = Tensor::Of<float>({1}, {x});
    const absl::string_view id = "a request";
    const StepOutcome outcome =
        RunStep({.model = model, .feeds = {&feed, 1}, .request_ids = {&id, 1}}, &recorder);
    Must(outcome.fetched);
    Must(recorder.writer().Finish());
    return outcome.has_bad_output;
  }

  std::vector<std::string> Lines(Kind kind) const {
    return ReadAll(dir / "run", {{.kinds = {kind}}}).lines;
  }

  const TempDir dir;
  const std::unique_ptr<RunWriter> run =
      Must(RunWriter::Open(dir / "run", {.write_timeout = absl::Minutes(1)}));
  StepRecorder recorder{run.get()};
};

TEST_F(OutputCheckTest, TheSecondRunNamesTheOpAndNeitherPrintsNorUsesUpAPrint) {
  Model model = Load("y");
  EXPECT_TRUE(Run(model, -123));
  EXPECT_FALSE(Run(model, 2));
  EXPECT_FALSE(Run(model, 3));
  EXPECT_THAT(Lines(Kind::kNumerics),
              ElementsAre(AllOf(HasSubstr("Log made NaN"), Not(HasSubstr("123")))));
  EXPECT_THAT(Lines(Kind::kPrint), ElementsAre(HasSubstr("[-123]"), HasSubstr("[2]")));
}

TEST_F(OutputCheckTest, AStepWithSideEffectsIsMarkedAndNotRunAgain) {
  Model model = Load("noisy");
  EXPECT_TRUE(Run(model, -1));
  EXPECT_THAT(Lines(Kind::kNumerics),
              ElementsAre(AllOf(HasSubstr("output 'noisy' (float [1]): 1 NaN"),
                                HasSubstr("was not run again"))));
}

TEST_F(OutputCheckTest, InAFloodEveryStepIsMarkedAndOnlyAFewAreRunAgain) {
  Model model = Load("y");
  const absl::Duration start = SystemClock().Elapsed();
  for (int i = 0; i < 200; ++i) EXPECT_TRUE(Run(model, -1));
  const int64_t seconds = absl::ToInt64Seconds(SystemClock().Elapsed() - start);
  const std::vector<std::string> lines = Lines(Kind::kNumerics);
  EXPECT_THAT(lines, SizeIs(200));
  const int64_t blamed = std::ranges::count_if(
      lines, [](const std::string& line) { return line.find("Log made") != std::string::npos; });
  EXPECT_THAT(blamed, AllOf(testing::Ge(1), testing::Le(11 + seconds)));
}

}  // namespace
}  // namespace graphtap
