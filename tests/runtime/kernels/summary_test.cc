// Expected values follow TensorFlow 2.19.

#include <cfloat>
#include <cmath>

#include "graphtap/proto/event.pb.h"
#include "proto/wire.h"
#include "tests/runtime/kernels/graph_runner.h"

namespace graphtap {
namespace {

// Returns what a Write op tells the listeners.
proto::Summary Write(const std::string& op, std::vector<Tensor> inputs) {
  struct SummaryListener final : Listener {
    void OnSummary(const SummaryEvent& event) override {
      EXPECT_EQ(event.step, 7);
      EXPECT_TRUE(ParseMessage(event.summary, summary));
    }
    proto::Summary summary;
  } summary_listener;
  GraphRunner graph;
  inputs.insert(inputs.begin(), Tensor::Scalar<int64_t>(7));
  const std::string node = graph.Add(op, {graph.Add("SummaryWriter", {})}, inputs);
  graph.Start();
  Listener* const listener = &summary_listener;
  EXPECT_EQ(graph.Run(node, {.listeners = {&listener, 1}}), "");
  return summary_listener.summary;
}

TEST(SummaryOpsTest, WritesReachTheListeners) {
  const proto::Summary scalar = Write("WriteScalarSummary", {Text("loss"), Ints({}, {3})});
  EXPECT_EQ(scalar.value(0).tag(), "loss");
  EXPECT_EQ(scalar.value(0).simple_value(), 3);
  EXPECT_EQ(Write("WriteRawProtoSummary", {Text(scalar.SerializeAsString())}).value(0).tag(),
            "loss");
  const auto text = Write("WriteSummary", {Text("hello"), Text("note"), Text("")}).value(0);
  EXPECT_EQ(text.tag(), "note");
  EXPECT_THAT(text.tensor().string_val(), ElementsAre("hello"));
}

TEST(SummaryOpsTest, AHistogramHasOneBucketForEachGap) {
  const auto histogram =
      Write("WriteHistogramSummary", {Text("h"), Floats({3}, {0, 1, 1})}).value(0).histo();
  EXPECT_THAT(histogram.bucket(), ElementsAre(0, 1, 0, 2, 0));
  EXPECT_THAT(histogram.bucket_limit(), ElementsAre(0, 1e-12, testing::DoubleNear(0.917246, 1e-6),
                                                    testing::DoubleNear(1.008971, 1e-6), DBL_MAX));
  EXPECT_THAT(RunOp("HistogramSummary", {Text("h"), Floats({}, {NAN})}),
              HasSubstr("Nan in summary histogram for: h"));
}

TEST(SummaryOpsTest, ImagesAndSoundsAreEncoded) {
  const proto::Summary images =
      Write("WriteImageSummary",
            {Text("x"), Floats({2, 1, 1, 1}, {1, NAN}), Tensor::Of<uint8_t>({1}, {9})});
  EXPECT_EQ(images.value(1).tag(), "x/image/1");
  EXPECT_THAT(images.value(1).image().encoded_image_string(), testing::StartsWith("\x89PNG"));
  const proto::Summary sounds =
      Write("WriteAudioSummary", {Text("x"), Floats({1, 1}, {2}), Floats({}, {8000})});
  EXPECT_THAT(sounds.value(0).audio().encoded_audio_string(), testing::EndsWith("\xff\x7f"));
}

TEST(SummaryOpsTest, AMergeRefusesARepeatedTag) {
  const Tensor one =
      Text(Write("WriteScalarSummary", {Text("a"), Ints({}, {1})}).SerializeAsString());
  EXPECT_THAT(RunOp("MergeSummary", {one, one}), HasSubstr("Duplicate tag a"));
}

}  // namespace
}  // namespace graphtap
