#include <absl/strings/escaping.h>

#include "graphtap/proto/example.pb.h"
#include "graphtap/proto/hparams.pb.h"
#include "graphtap/reader/contents.h"
#include "proto/frame.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

class EventsTest : public testing::Test {
 protected:
  // The one value of a summary, from its fields in text format.
  const Value& Decode(const std::string& fields, const std::string& plugin = "") {
    const std::string metadata =
        plugin.empty() ? "" : "metadata { plugin_data { plugin_name: '" + plugin + "' } }";
    return DecodeFile("a.tfevents",
                      EventBytes("summary { value { tag: 't' " + metadata + fields + " } }"));
  }

  const Value& DecodeFile(const std::string& name, const std::string& payload) {
    files.Put("logs/" + name, Frame(payload));
    Must(LogReader::Open("logs/" + name, In(files)))->Next(batch);
    return batch.values.at(0);
  }

  MemoryFileSystem files;
  Batch batch;
};

TEST_F(EventsTest, ReadsEveryScalarEncoding) {
  const std::vector<std::pair<std::string, double>> encodings = {
      {"simple_value: 1.5", 1.5},
      {"simple_value: 0.1 exact_value: 0.1", 0.1},
      {"tensor { dtype: DT_FLOAT tensor_shape {} float_val: 2.5 }", 2.5},
      {R"(tensor { dtype: DT_FLOAT tensor_shape {} tensor_content: '\0\0\x80\x3f' })", 1},
      {"tensor { dtype: DT_DOUBLE tensor_shape { dim { size: 1 } } double_val: 0.1 }", 0.1},
      {"tensor { dtype: DT_HALF half_val: 15360 }", 1},
      {"tensor { dtype: DT_BFLOAT16 half_val: 16384 }", 2},
      {"tensor { dtype: DT_INT64 int64_val: -7 }", -7},
      {R"(tensor { dtype: DT_INT8 tensor_content: '\xff' })", -1},
      {"tensor { dtype: DT_BOOL bool_val: true }", 1},
      {"tensor { dtype: DT_FLOAT }", 0},
  };
  for (const auto& [fields, number] : encodings) {
    const Value& value = Decode(fields, "scalars");
    EXPECT_EQ(value.kind, Kind::kScalar) << fields;
    EXPECT_EQ(value.scalar, number) << fields;
  }
  EXPECT_EQ(Decode("tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } }", "scalars").kind,
            Kind::kTensor);
}

TEST_F(EventsTest, BothHistogramFormsComeOutAlike) {
  const auto buckets = ElementsAre(FieldsAre(1, 2, 3), FieldsAre(2, 4, 1));
  EXPECT_THAT(
      DecodeHistogram(
          Decode(
              "histo { min: 1 max: 4 num: 4 bucket_limit: [0, 2, 9, 1e308] bucket: [0, 3, 1, 0] }"))
          .value()
          .buckets,
      buckets);
  EXPECT_THAT(DecodeHistogram(Decode("tensor { dtype: DT_DOUBLE tensor_shape { dim { size: 2 } dim "
                                     "{ size: 3 } } double_val: [1, 2, 3, 2, 4, 1] }",
                                     "histograms"))
                  .value()
                  .buckets,
              buckets);
}

TEST_F(EventsTest, ReadsMediaTextAndTensors) {
  EXPECT_THAT(DecodeMedia(Decode("image { encoded_image_string: 'GIF89a' }")),
              ElementsAre(FieldsAre("gif", "GIF89a")));
  EXPECT_THAT(
      DecodeMedia(Decode(R"(tensor { dtype: DT_STRING string_val: ['4', '4', '\x89PNG', '?'] })",
                         "images")),
      ElementsAre(Field(&Media::extension, "png"), Field(&Media::extension, "bin")));
  EXPECT_THAT(
      DecodeMedia(Decode("tensor { dtype: DT_STRING string_val: ['RIFF', 'label'] }", "audio")),
      ElementsAre(FieldsAre("wav", "RIFF")));
  EXPECT_THAT(DecodeTexts(Decode("tensor { dtype: DT_STRING string_val: ['a', 'b'] }", "text")),
              ElementsAre("a", "b"));
  EXPECT_THAT(DecodeTensors(
                  Decode("tensor { dtype: DT_INT32 tensor_shape { dim { size: 5 } } }", "custom")),
              ElementsAre(FieldsAre("int32", ElementsAre(5), testing::_)));
  EXPECT_EQ(DecodeFile("a.tfevents", EventBytes("graph_def: 'g'")).kind, Kind::kGraph);
  EXPECT_EQ(
      DecodeFile("a.tfevents", EventBytes("session_log { status: 3 checkpoint_path: 'c' }")).text,
      "checkpoint c");
}

TEST_F(EventsTest, AHistogramsShapeIsNotTakenOnTrust) {
  EXPECT_FALSE(DecodeHistogram(
      Decode("tensor { dtype: DT_DOUBLE tensor_shape { dim { size: 1000000 } dim { size: 3 } } }",
             "histograms")));
}

TEST_F(EventsTest, ASeriesOutlivesTheRecordThatNamedItsPlugin) {
  files.Put("logs/a.tfevents",
            "the first value is lost" +
                Frame(EventBytes(
                    "summary { value { tag: 't' tensor { dtype: DT_FLOAT float_val: 2 } } }")));
  EXPECT_THAT(ReadAll("logs", In(files)).lines, ElementsAre(". 0 scalar t 2"));
}

TEST_F(EventsTest, ReadsHParams) {
  proto::HParamsPluginData data;
  auto& entry = *data.mutable_session_start_info()->add_hparams();
  entry.set_key("rate");
  entry.mutable_value()->set_number_value(0.5);
  const Value& value = Decode("metadata { plugin_data { plugin_name: 'hparams' content: '" +
                              absl::CEscape(data.SerializeAsString()) + "' } }");
  EXPECT_THAT(DecodeHParams(value),
              ElementsAre(FieldsAre("rate", testing::VariantWith<double>(0.5))));
}

TEST_F(EventsTest, ReadsADataSetByItsPath) {
  proto::Example example;
  auto& feature = *example.mutable_features()->add_feature();
  feature.set_key("label");
  feature.mutable_value()->mutable_int64_list()->add_value(3);
  EXPECT_THAT(
      DecodeFeatures(DecodeFile("train.tfrecord", example.SerializeAsString())),
      ElementsAre(FieldsAre("label", testing::VariantWith<std::vector<int64_t>>(ElementsAre(3)))));
}

TEST_F(EventsTest, SkipsWhatIsNoEventAndWhatItDoesNotKnow) {
  const std::string half_good = ScalarEvent(5) + "\x2a\x02\x0a\x7f";
  files.Put("logs/a.tfevents",
            Frame("\xff\xff") + Frame(half_good) + Scalars(1, 2) +
                Frame(EventBytes("typed_record { kind: 77 text: 'from the future' }")) +
                Frame(EventBytes("typed_record { kind: HEADER format_version: 9 }")));
  const Seen seen = ReadAll("logs", In(files));
  EXPECT_THAT(seen.steps, ElementsAre(1));
  ASSERT_THAT(seen.notices, ElementsAre(IsNotice(Notice::Type::kNotAnEvent),
                                        IsNotice(Notice::Type::kNewerFormat)));
  EXPECT_EQ(seen.notices[0].length, 2 + half_good.size() + 2 * kFrameOverheadBytes);
}

}  // namespace
}  // namespace graphtap
