#include <google/protobuf/text_format.h>

#include "daemon/messages/prediction/examples.h"
#include "daemon/messages/prediction/predict.h"
#include "runtime/tensor/summarize.h"
#include "runtime/tensor/tensor_proto.h"
#include "tensorflow_serving.pb.h"
#include "tests/support/matchers.h"

namespace graphtap {
namespace {

// The generated messages stand in for a client, and so check the code that is written by hand.
template <typename Message>
std::string Serialized(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message.SerializeAsString();
}

absl::StatusOr<Tensor> SendTensor(DType dtype, const std::string& fields) {
  const std::string message = Serialized<tensorflow::serving::PredictRequest>(
      absl::StrCat("inputs { key: 'x' value { dtype: ", proto::DataType_Name(ToProto(dtype)), " ",
                   fields, " } }"));
  ASSIGN_OR_RETURN(const std::vector<Tensor> inputs,
                   Must(PredictRequest::Parse(message)).ReadInputs({{"x", "", dtype}}));
  return inputs[0];
}

std::string Sized(int64_t size, const std::string& values) {
  return absl::StrCat("tensor_shape { dim { size: ", size, " } } ", values);
}

std::string ElementsOf(const Tensor& tensor) {
  std::string text;
  AppendExactElements(tensor, -1, text);
  return text;
}

TEST(PredictMessageTest, EveryTypeComesBackInTheListThatItWasSentIn) {
  const std::vector<std::pair<DType, std::string>> cases = {
      {DType::kFloat, "float_val: [1.5, -inf]"},
      {DType::kDouble, "double_val: [1e300, -0.0]"},
      {DType::kHalf, "half_val: [15360, 64511]"},
      {DType::kBfloat16, "half_val: [16256, 49152]"},
      {DType::kInt8, "int_val: [-128, 127]"},
      {DType::kQuint8, "int_val: [0, 255]"},
      {DType::kUint16, "int_val: [0, 65535]"},
      {DType::kInt32, "int_val: [-2147483648, 7]"},
      {DType::kInt64, "int64_val: [-9223372036854775808, 1]"},
      {DType::kUint32, "uint32_val: [4294967295, 0]"},
      {DType::kUint64, "uint64_val: [18446744073709551615, 0]"},
      {DType::kBool, "bool_val: [true, false]"},
      {DType::kString, R"(string_val: ["", "\377\000"])"},
      {DType::kComplex64, "scomplex_val: [1, 2, 3, 4]"},
      {DType::kComplex128, "dcomplex_val: [1, 2, 3, 4]"}};
  for (const auto& [dtype, values] : cases) {
    const std::vector outputs = {Must(SendTensor(dtype, Sized(2, values)))};
    const Ports ports = {{"y"}};
    const Answer answer{{}, ports, outputs, "m", 3, "sig"};
    tensorflow::serving::PredictResponse reply;
    ASSERT_TRUE(reply.ParseFromString(Must(EncodePredictResponse(answer, {}, false))));
    EXPECT_EQ(reply.model_spec().ShortDebugString(),
              R"(name: "m" version { value: 3 } signature_name: "sig")");
    EXPECT_EQ(reply.outputs().at("y").SerializeAsString(),
              Serialized<proto::TensorProto>(absl::StrCat(
                  "dtype: ", proto::DataType_Name(ToProto(dtype)), " ", Sized(2, values))));
    ASSERT_TRUE(reply.ParseFromString(Must(EncodePredictResponse(answer, {}, true))));
    EXPECT_EQ(reply.outputs().at("y").SerializeAsString(), ToProto(outputs[0]).SerializeAsString());
  }
}

TEST(PredictMessageTest, AListIsFilledOrCutAsTensorFlowDoes) {
  const std::vector<std::tuple<DType, std::string, std::string>> cases = {
      {DType::kInt32, "int_val: [1, 2]", "[1 2 2]"},
      {DType::kInt32, "", "[0 0 0]"},
      {DType::kFloat, "float_val: [1, 2, 3, 4]", "[1 2 3]"},
      {DType::kString, "string_val: 'a'", R"(["a" "a" "a"])"},
      {DType::kInt8, R"(int_val: 9 tensor_content: "\001\002\003")", "[1 2 3]"},
      {DType::kString, R"(tensor_content: "\001\000\002abc")", R"(["a" "" "bc"])"}};
  for (const auto& [dtype, values, expected] : cases)
    EXPECT_EQ(ElementsOf(Must(SendTensor(dtype, Sized(3, values)))), expected);
}

TEST(PredictMessageTest, ATinyMessageCannotAskForAHugeTensor) {
  constexpr int64_t kHuge = 3'000'000'000;
  EXPECT_THAT(SendTensor(DType::kFloat, Sized(kHuge, "")), FailsWith("limit on what is filled in"));
  EXPECT_THAT(SendTensor(DType::kFloat, Sized(kHuge, "float_val: 1")), FailsWith("64 MiB"));
  EXPECT_THAT(SendTensor(DType::kFloat, Sized(kHuge, "tensor_content: 'abcd'")),
              FailsWith("and there are 4 bytes"));
  EXPECT_THAT(SendTensor(DType::kString, Sized(kHuge, "tensor_content: 'a'")),
              FailsWith("the limit is"));
  EXPECT_THAT(
      SendTensor(DType::kString, Sized(100'000, "string_val: '" + std::string(1000, 'a') + "'")),
      FailsWith("64 MiB"));
  EXPECT_THAT(SendTensor(DType::kFloat, "tensor_shape { dim { size: 33554432 } dim { size: 0 } }"),
              FailsWith("an empty tensor's other sizes"));
  EXPECT_EQ(Must(SendTensor(DType::kUint8, Sized(kMaxFilledBytes, ""))).size(), kMaxFilledBytes);
}

TEST(PredictMessageTest, ATensorThatWouldBeMisreadIsRefused) {
  EXPECT_THAT(SendTensor(DType::kDouble, Sized(1, "float_val: 1")), FailsWith("wrong field"));
  EXPECT_THAT(SendTensor(DType::kUint8, Sized(1, "int_val: 256")), FailsWith("does not fit uint8"));
  EXPECT_THAT(SendTensor(DType::kFloat, Sized(-1, "")), FailsWith("input 'x'"));
  EXPECT_THAT(SendTensor(DType::kFloat, "tensor_shape { unknown_rank: true }"),
              FailsWith("unknown"));
  EXPECT_THAT(PredictRequest::Parse("\x12\x7f"), FailsWith("not a PredictRequest"));
}

TEST(PredictMessageTest, AnErrorNamesAStrangeInputOnlyForTheCaller) {
  const absl::flat_hash_map<absl::string_view, int> inputs = {{"x", 0}, {"secret", 0}};
  const absl::Status status = MatchInputs(inputs, {{"k"}}, {{"x"}}).status();
  EXPECT_EQ(status.message(),
            R"(There is no input named "secret". The signature takes x, and optionally k)");
  EXPECT_THAT(WithoutQuotedValues(status.message()), Not(HasSubstr("secret")));
}

TEST(ExamplesMessageTest, TasksMustBeOfOneModelAndOfKnownMethods) {
  const auto parse = [](const std::string& second) {
    return ExamplesRequest::Parse(
               ExamplesRequest::Kind::kMultiInference,
               Serialized<tensorflow::serving::MultiInferenceRequest>(
                   "tasks { model_spec { name: 'm' } method_name: 'tensorflow/serving/regress' } "
                   "tasks {" +
                   second + "}"))
        .status();
  };
  const std::string classify = "method_name: 'tensorflow/serving/classify' ";
  EXPECT_TRUE(parse(classify + "model_spec { name: 'm' signature_name: 'b' }").ok());
  EXPECT_THAT(parse(classify + "model_spec { name: 'm' }"), FailsWith("Two tasks"));
  EXPECT_THAT(parse(classify + "model_spec { name: 'n' }"), FailsWith("one model"));
  EXPECT_TRUE(absl::IsUnimplemented(parse("method_name: 'tensorflow/serving/predict'")));
}

}  // namespace
}  // namespace graphtap
