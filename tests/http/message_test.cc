#include "http/message.h"

#include "tests/support/matchers.h"

namespace graphtap {
namespace {

TEST(ErrorReplyTest, AnyMessageBecomesValidJson) {
  const HttpReply reply = ErrorReply(absl::NotFoundError(std::string("\"a\"\n\0\xff", 6)));
  EXPECT_EQ(reply.status, 404);
  EXPECT_EQ(reply.body, R"({"error":"\"a\"\n\u0000)"
                        "\xef\xbf\xbd\"}");
  EXPECT_EQ(ErrorReply(500, "").body, R"({"error":""})");
}

}  // namespace
}  // namespace graphtap
