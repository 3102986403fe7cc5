#include <google/protobuf/text_format.h>

#include "daemon/messages/kserve/infer_grpc.h"
#include "daemon/messages/kserve/infer_http.h"
#include "daemon/messages/kserve/route.h"
#include "daemon/messages/kserve/triton_model.h"
#include "tests/support/matchers.h"

namespace graphtap {
namespace {

// Returns the outputs in the reply of a model that returns its one input, or the error.
std::string EchoInfer(const absl::StatusOr<InferRequest>& request, const Port& port,
                      const std::string& config = "") {
  TritonModel model;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(config, &model.config));
  model.labels["x"] = {"cat", "dog"};
  const auto echo = [&]() -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(request.status());
    const Ports ports = {port};
    RETURN_IF_ERROR(request->FindGiven({}, ports).status());
    ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, request->ReadInputs(ports, model));
    const Answer answer{inputs, ports, inputs};
    ASSIGN_OR_RETURN(const auto outputs, request->options.SelectOutputs(answer, model));
    ASSIGN_OR_RETURN(const InferBody reply, EncodeInferBody(answer, "", outputs));
    return ShapeText(inputs[0].shape()) + reply.body.substr(reply.body.find(R"("datatype")"));
  };
  const absl::StatusOr<std::string> reply = echo();
  return reply.ok() ? *reply : reply.status().ToString();
}

std::string EchoInput(DType dtype, const std::string& members, const std::string& binary = "",
                      const std::string& config = "", const std::string& more = "") {
  const std::string json = R"({"inputs":[{"name":"x",)" + members + "}]" + more + "}";
  const std::string body = json + binary;
  return EchoInfer(ParseInferBody(body, absl::StrCat(json.size())), {"x", "", dtype}, config);
}

TEST(InferBodyTest, DataMayBeFlatNestedOrBinary) {
  const std::string head = R"("datatype":"INT8","shape":[2,1],)";
  const std::string expected = R"([2,1]"datatype":"INT8","shape":[2,1],"data":[1,-1]}]})";
  EXPECT_EQ(EchoInput(DType::kInt8, head + R"("data":[1,-1])"), expected);
  EXPECT_EQ(EchoInput(DType::kInt8, head + R"("data":[[1],[-1]],"parameters":null)"), expected);
  EXPECT_EQ(EchoInput(DType::kInt8, head + R"("parameters":{"binary_data_size":2})", "\x01\xff"),
            expected);
}

TEST(InferBodyTest, AnInputThatDoesNotAddUpIsRefusedBeforeMemoryIsSetAside) {
  const std::string huge = R"("datatype":"FP32","shape":[3000000000],)";
  const std::string one = R"("datatype":"FP32","shape":[1],)";
  const std::string four_bytes = R"("parameters":{"binary_data_size":4})";
  EXPECT_THAT(EchoInput(DType::kFloat, huge + R"("data":[1])"),
              HasSubstr("3000000000 values, not 1"));
  EXPECT_THAT(EchoInput(DType::kFloat, huge + four_bytes, "abcd"), HasSubstr("there are 4 bytes"));
  EXPECT_THAT(EchoInput(DType::kFloat, one + four_bytes, "abc"),
              HasSubstr("only 3 bytes are left"));
  EXPECT_THAT(EchoInput(DType::kFloat, one + four_bytes, "abcde"), HasSubstr("belong to no input"));
  EXPECT_THAT(EchoInput(DType::kDouble, one + R"("data":[1])"), HasSubstr("the model takes FP64"));
  EXPECT_THAT(EchoInput(DType::kFloat, R"("datatype":"FP32","shape":[-1],"data":[])"),
              HasSubstr("is not a size"));
  EXPECT_THAT(EchoInput(DType::kString, R"("datatype":"BYTES","shape":[1],)" + four_bytes,
                        "\xff\xff\xff\xff"),
              HasSubstr("string 0 is cut off"));
  EXPECT_THAT(EchoInput(DType::kFloat, one + R"("parameters":{"shared_memory_region":"r"})"),
              HasSubstr("UNIMPLEMENTED"));
}

TEST(InferBodyTest, BytesThatAreNotTextNeedABinaryReply) {
  const std::string input = R"("datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":5})";
  const std::string bytes("\x01\0\0\0\xff", 5);
  EXPECT_THAT(EchoInput(DType::kString, input, bytes), HasSubstr("is not UTF-8"));
  EXPECT_THAT(
      EchoInput(DType::kString, input, bytes, "", R"(,"parameters":{"binary_data_output":true})"),
      testing::EndsWith(R"({"binary_data_size":5}}]})" + bytes));
}

TEST(InferBodyTest, ABodyWithNoJsonIsTheOnlyInput) {
  EXPECT_EQ(
      EchoInfer(ParseInferBody("abcdef", "0"), {"x", "", DType::kUint8, {Shape{-1, -1, 2}}}),
      R"([1,3,2]"datatype":"UINT8","shape":[1,3,2],"parameters":{"binary_data_size":6}}]}abcdef)");
}

TEST(InferBodyTest, AConfigsReshapeIsAppliedAndUndone) {
  const std::string config =
      "max_batch_size: 8 input { name: 'x' dims: 1 reshape {} } "
      "output { name: 'x' dims: [1, 1] reshape {} }";
  EXPECT_EQ(EchoInput(DType::kInt8, R"("datatype":"INT8","shape":[2,1],"data":[3,4])", "", config),
            R"([2]"datatype":"INT8","shape":[2,1,1],"data":[3,4]}]})");
  EXPECT_THAT(EchoInput(DType::kInt8, R"("datatype":"INT8","shape":[2],"data":[3,4])", "", config),
              HasSubstr("config.pbtxt says [?,1]"));
}

TEST(InferBodyTest, AClassificationHasTheTopScoresOfEachRow) {
  EXPECT_THAT(
      EchoInput(DType::kFloat, R"("datatype":"FP32","shape":[2,3],"data":[1,3,2,NaN,0.5,0.5])", "",
                "", R"(,"outputs":[{"name":"x","parameters":{"classification":2}}])"),
      HasSubstr(
          R"("shape":[2,2],"data":["3.000000:1:dog","2.000000:2","0.500000:1:dog","0.500000:2"])"));
}

TEST(InferBodyTest, AnIdIsMadeFitForAHeader) {
  EXPECT_EQ(PeekAtInferId(R"( { "id" : "a-1", "inputs")"), "a-1");
  EXPECT_EQ(PeekAtInferId(R"({"inputs":[{"id":"a"}]})"), "");
  EXPECT_EQ(ToRequestId("a\r\nb"), R"(a\r\nb)");
  EXPECT_EQ(ToRequestId(std::string(500, 'a')).size(), 128);
}

TEST(InferMessageTest, ValuesMayBeInContentsOrRawButNotBoth) {
  const auto echo = [](const std::string& input, const std::string& more = "") {
    inference::ModelInferRequest request;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
        "inputs { name: 'x' datatype: 'INT16' shape: 2 " + input + " } " + more, &request));
    const std::string message = request.SerializeAsString();
    return EchoInfer(ParseInferMessage(message), {"x", "", DType::kInt16});
  };
  const std::string raw = R"(raw_input_contents: "\377\377\002\000")";
  EXPECT_THAT(echo("contents { int_contents: [-1, 2] }"), HasSubstr(R"("data":[-1,2])"));
  EXPECT_THAT(echo("", raw), HasSubstr(R"("data":[-1,2])"));
  EXPECT_THAT(echo("contents { int_contents: [-1, 2] }", raw), HasSubstr("both"));
  EXPECT_THAT(echo("", raw + raw), HasSubstr("one entry for each input"));
  EXPECT_THAT(echo("contents { int_contents: 1 }"), HasSubstr("needs 2 values"));
  EXPECT_THAT(echo("contents { int_contents: [1, 40000] }"), HasSubstr("does not fit int16"));
}

TEST(KServeRouteTest, ReadsNamesAndVersions) {
  using enum KServeRoute::Kind;
  EXPECT_THAT(Must(KServeRoute::Parse("/v2/models/a%20b/versions/7/infer")),
              FieldsAre(kInfer, "a b", 7));
  EXPECT_THAT(Must(KServeRoute::Parse("/v2/models/ready")),
              FieldsAre(kModelMetadata, "ready", std::nullopt));
  for (const char* const path : {"/v2/models/m/versions/x/infer", "/v2/models/m/train", "/v2/x"})
    EXPECT_TRUE(absl::IsNotFound(KServeRoute::Parse(path).status())) << path;
  EXPECT_TRUE(absl::IsUnimplemented(KServeRoute::Parse("/v2/models/m/stats").status()));
}

}  // namespace
}  // namespace graphtap
