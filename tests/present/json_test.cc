#include "present/json.h"

#include "tests/support/matchers.h"

namespace graphtap {
namespace {

TEST(JsonTest, NumbersKeepTheirDigitsAndThoseThatAreNotFiniteBecomeStrings) {
  std::string text;
  Json json(&text);
  json.Array([&] {
    json.Number(INT64_MIN);
    json.Number(UINT64_MAX);
    json.Number(0.1F);
    json.Number(-0.0);
    json.Number(NAN);
    json.Number(-HUGE_VAL);
  });
  EXPECT_EQ(text, R"([-9223372036854775808,18446744073709551615,0.1,-0.0,"nan","-inf"])");
}

TEST(JsonTest, OnlyBytesAndRawCanMakeTheOutputLessThanStrict) {
  std::string text = "data: ";
  Json json(&text);
  json.Object([&] {
    json.Key("a").String("\xff");
    json.Key("b").Bytes("\xff\n");
    json.Key("c").Raw("NaN");
    json.Key("d").Null();
  });
  EXPECT_EQ(text, "data: {\"a\":\"\xef\xbf\xbd\",\"b\":\"\xff\\n\",\"c\":NaN,\"d\":null}");
}

}  // namespace
}  // namespace graphtap
