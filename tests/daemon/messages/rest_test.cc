#include <google/protobuf/text_format.h>

#include "daemon/messages/rest/bodies.h"
#include "graphtap/proto/example.pb.h"
#include "tests/support/matchers.h"

namespace graphtap {
namespace {

// Returns the reply of a model that returns its inputs, or the error.
std::string Echo(const Ports& ports, const std::string& text) {
  const absl::StatusOr<RequestBody> body = RequestBody::Parse(Method::kPredict, text);
  if (!body.ok()) return body.status().ToString();
  const absl::StatusOr<std::vector<Tensor>> inputs = body->ReadInputs(ports);
  if (!inputs.ok()) return inputs.status().ToString();
  return Must(EncodeReply(body->form(), {*inputs, ports, *inputs}));
}

std::string EchoValue(DType dtype, const std::string& value) {
  return Echo({{"x", "", dtype}}, R"({"inputs":)" + value + "}");
}

TEST(PredictBodyTest, ValuesComeBackAsTensorFlowServingWritesThem) {
  const std::vector<std::tuple<DType, std::string, std::string>> cases = {
      {DType::kFloat, "[4,0.2,9000000,0.123456789,-0.0,1e-50,1e39]",
       "[4.0,0.2,9e+06,0.123456791,-0.0,0.0,Infinity]"},
      {DType::kDouble, "[0.1,0.1234567,NaN,-Infinity]", "[0.1,0.1234567,NaN,-Infinity]"},
      {DType::kInt64, "[9007199254740993,-9223372036854775808]",
       "[9007199254740993,-9223372036854775808]"},
      {DType::kUint64, "18446744073709551615", "18446744073709551615"},
      {DType::kHalf, "[0.1,65504,7e4,NaN]", "[0.0999755859,65504.0,Infinity,NaN]"},
      {DType::kBfloat16, "[3.14159,-1]", "[3.140625,-1.0]"},
      {DType::kUint16, "65535", "65535"},
      {DType::kQint8, "[-128]", "[-128]"},
      {DType::kComplex64, "[[1,-2]]", "[[1.0,-2.0]]"},
      {DType::kBool, "[[true],[false]]", "[[true],[false]]"},
      {DType::kInt8, "[[],[]]", "[[],[]]"},
      {DType::kString, R"(["é\n\u0000",{"b64":"aGk="}])", R"(["é\n\u0000","hi"])"},
      {DType::kString, R"({"b64":"aGk="})", R"("hi")"},
      {DType::kString, R"({"b64":"/w=="})", "\"\xff\""}};
  for (const auto& [dtype, sent, returned] : cases)
    EXPECT_EQ(EchoValue(dtype, sent), R"({"outputs":)" + returned + "}");
}

TEST(PredictBodyTest, AValueThatDoesNotFitIsRefused) {
  const std::vector<std::tuple<DType, std::string, std::string>> cases = {
      {DType::kInt32, "1.0", "the number 1.0 is not of expected type: int32"},
      {DType::kInt8, "128", "the number 128 is not of expected type: int8"},
      {DType::kUint8, "-1", "the number -1 is not"},
      {DType::kInt64, R"("1")", R"(the string "1" is not)"},
      {DType::kBool, "1", "is not of expected type: bool"},
      {DType::kFloat, "[null]", "input 'x': null is not"},
      {DType::kFloat, "[[1,2],[3]]", "ragged"},
      {DType::kFloat, "[1,[2]]", "ragged"},
      {DType::kFloat, "[1,2,]", "JSON Parse error"},
      {DType::kFloat, "[01,2]", "JSON Parse error"},
      {DType::kFloat, "[1.,2]", "JSON Parse error"},
      {DType::kFloat, "[1e,2]", "JSON Parse error"},
      {DType::kString, R"({"b64":"*"})", "Unable to base64 decode"},
      {DType::kVariant, "1", "UNIMPLEMENTED"},
      {DType::kComplex64, "[1,2,3]", "must be a pair"},
      {DType::kUint16, "65536", "is not of expected type: uint16"},
      {DType::kFloat, std::string(64, '[') + std::string(64, ']'), "Nested more than 64 deep"}};
  for (const auto& [dtype, sent, error] : cases)
    EXPECT_THAT(EchoValue(dtype, sent), HasSubstr(error));
  EXPECT_THAT(Echo({{"x", "", DType::kVariant}}, R"({"instances":[1]})"),
              HasSubstr("INVALID_ARGUMENT"));
}

TEST(PredictBodyTest, WhateverFollowsTheBodyIsIgnored) {
  for (const std::string& rest : {std::string("}"), std::string(" x"), std::string("\0\xff", 2)})
    EXPECT_EQ(Echo({{"x", "", DType::kInt32}}, R"({"inputs":[1]})" + rest), R"({"outputs":[1]})");
}

TEST(PredictBodyTest, AnEmptyListTakesItsOtherSizesFromTheSignature) {
  const auto shape_of = [](const Shape& declared, const std::string& text) {
    const RequestBody body = Must(RequestBody::Parse(Method::kPredict, text));
    return Must(body.ReadInputs({{"x", "", DType::kFloat, {declared}}}))[0].shape();
  };
  const Shape cache = {-1, 2, -1, 8};
  EXPECT_EQ(shape_of(cache, R"({"inputs":[[[],[]]]})"), (Shape{1, 2, 0, 8}));
  EXPECT_EQ(shape_of(cache, R"({"inputs":[[],[],[]]})"), (Shape{3, 2, 0, 8}));
  EXPECT_EQ(shape_of(cache, R"({"instances":[[[],[]]]})"), (Shape{1, 2, 0, 8}));
  EXPECT_EQ(shape_of({1, 2, -1, 8}, R"({"inputs":[]})"), (Shape{1, 2, 0, 8}));
  EXPECT_EQ(shape_of({-1, 3}, R"({"inputs":[]})"), (Shape{0, 3}));
  EXPECT_EQ(shape_of({2, 3}, R"({"inputs":[]})"), Shape{0});  // It cannot be empty.
}

TEST(PredictBodyTest, SeveralInputsGoByNameInEitherForm) {
  const Ports ports = {{"a", "", DType::kInt32}, {"b_bytes", "", DType::kString}};
  EXPECT_EQ(
      Echo(ports, R"({"instances":[{"a":[1,2],"b_bytes":"x"},{"b_bytes":"y","a":[3,4]}]})"),
      R"({"predictions":[{"a":[1,2],"b_bytes":{"b64":"eA=="}},{"a":[3,4],"b_bytes":{"b64":"eQ=="}}]})");
  EXPECT_EQ(Echo(ports, R"({"other":1,"inputs":{"extra":[],"a":3,"b_bytes":[]}})"),
            R"({"outputs":{"a":3,"b_bytes":[]}})");
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {R"({"instances":[1]})", "expecting list of objects with the keys a, b_bytes"},
      {R"({"instances":[]})", "No values in 'instances'"},
      {R"({"instances":[{"a":1,"b_bytes":"","c":1}]})", "exactly the keys"},
      {R"({"instances":[{"a":1,"b_bytes":""},{"a":[1],"b_bytes":""}]})",
       "element 1 has the shape [1]"},
      {R"({"inputs":{"a":1}})", "Missing named input: b_bytes"},
      {R"({"inputs":1,"instances":[1]})", "both"},
      {R"({"signature_name":1,"inputs":1})", "must be a string"},
      {"[]", "must be an object"}};
  for (const auto& [text, error] : mistakes) EXPECT_THAT(Echo(ports, text), HasSubstr(error));
}

TEST(PredictBodyTest, AReplyInRowsNeedsOutputsWithAsManyRows) {
  const Ports ports = {{"a"}, {"b"}};
  const Tensor two = Tensor::Of<float>({2}, {1, 2});
  EXPECT_THAT(EncodeReply(Form::kRows, {{}, ports, std::vector{two, Tensor::Scalar(1)}}),
              FailsWith("b has no shape"));
  EXPECT_THAT(EncodeReply(Form::kRows, {{}, ports, std::vector{two, two.Reshaped({1, 2})}}),
              FailsWith("inconsistent batch size"));
  EXPECT_THAT(EncodeReply(Form::kColumns, {{}, ports, std::vector{two, Tensor::Scalar(Handle())}}),
              FailsWith("resource to JSON"));
}

TEST(ExamplesTest, TheTokenDecidesAFeaturesKind) {
  const auto read = [](const std::string& examples) {
    return Must(RequestBody::Parse(
                    Method::kClassify,
                    R"({"context":{"a":"shared","c":true},"examples":)" + examples + "}"))
        .ReadInputs({{"inputs", "", DType::kString}});
  };
  proto::Example example;
  ASSERT_TRUE(example.ParseFromString(
      Must(read(R"([{"a":[1.0,2e0],"b":{"b64":"aGk="}}])"))[0].values<std::string>()[0]));
  proto::Example expected;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"(features { feature { key: "a" value { float_list { value: 1 value: 2 } } } )"
      R"(feature { key: "b" value { bytes_list { value: "hi" } } } )"
      R"(feature { key: "c" value { int64_list { value: 1 } } } })",
      &expected));
  EXPECT_EQ(example.SerializeAsString(), expected.SerializeAsString());
  EXPECT_THAT(read(R"([{"a":[1,2.0]}])"),
              FailsWith("example 0: feature 'a': the list mixes kinds"));
  EXPECT_THAT(read(R"([{"a":[[1]]}])"), FailsWith("a list is not a float"));
  EXPECT_THAT(read(R"([{"a":9223372036854775808}])"), FailsWith("is not a float, an int64"));
  EXPECT_THAT(read("[]"), FailsWith("at least one example"));
}

TEST(ExamplesTest, AClassificationPairsLabelsWithScores) {
  const std::vector inputs = {Tensor::Of<std::string>({1}, {""})};
  const std::vector outputs = {Tensor::Of<std::string>({1, 2}, {"cat", "dog"}),
                               Tensor::Of<float>({1, 2}, {0.9, 0.1})};
  EXPECT_EQ(Must(EncodeReply(Form::kClassify, {inputs, {{"classes"}, {"scores"}}, outputs})),
            R"({"results":[[["cat",0.9],["dog",0.1]]]})");
  EXPECT_THAT(EncodeReply(Form::kRegress, {inputs, {{"classes"}, {"outputs"}}, outputs}),
              FailsWith("to be float [1] or [1,1]"));
}

TEST(RouteTest, ReadsNamesVersionsAndLabels) {
  EXPECT_THAT(Must(ParseRoute("POST", "/v1/models/a%2Fb%/versions/007:Predict")),
              FieldsAre(Method::kPredict, "a/b%", 7, std::nullopt));
  EXPECT_THAT(Must(ParseRoute("GET", "/v1/models/m/labels/x%3Ay/metadata")),
              FieldsAre(Method::kMetadata, "m", std::nullopt, "x:y"));
  for (const char* const path :
       {"/v1/models/m", "/v1/models/:predict", "/v1/models/m/versions/-1:predict",
        "/v1/models/m/versions/99999999999999999999:predict", "/v1/models/m/labels/:predict",
        "/v1/models/m:train"}) {
    EXPECT_THAT(ParseRoute("POST", path), FailsWith("Malformed request: POST")) << path;
  }
}

}  // namespace
}  // namespace graphtap
