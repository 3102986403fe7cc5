#include "http/request_parser.h"

#include "tests/support/matchers.h"

namespace graphtap {
namespace {

using Progress = RequestParser::Progress;

// Feeds `bytes` in pieces of `size`, as a connection does.
Progress FeedInPieces(absl::string_view bytes, size_t size, RequestParser& parser) {
  std::string unread;
  Progress progress = Progress::kNeedMore;
  for (size_t at = 0; at < bytes.size() && progress == Progress::kNeedMore; at += size) {
    unread += std::string(bytes.substr(at, size));
    absl::string_view rest = unread;
    progress = parser.Feed(rest);
    if (progress == Progress::kHead) progress = parser.Feed(rest);
    unread = std::string(rest);
  }
  return progress;
}

TEST(RequestParserTest, ReadsTheSameInPiecesOfAnySize) {
  const std::string bytes =
      "\r\nPOST /p?q HTTP/1.1\r\nhost: h\r\nx-request-ID: 17\r\nTransfer-Encoding: chunked\r\n\r\n"
      "2\r\nab\r\n1;note\r\nc\r\n0\r\nOrigin: late\r\n\r\n";
  for (size_t size = 1; size <= bytes.size(); ++size) {
    RequestParser parser(3);
    ASSERT_EQ(FeedInPieces(bytes, size, parser), Progress::kWhole) << size;
    EXPECT_THAT(parser.request(), FieldsAre("POST", "/p?q", "17", "h", "", "", "", "",
                                            "host:h\nx-request-ID:17\nTransfer-Encoding:chunked\n",
                                            true, false, false, true, "abc"));
  }
}

TEST(RequestParserTest, RefusesWhatCouldBeReadInTwoWaysOrHasNoEnd) {
  const std::vector<std::pair<std::string, int>> cases = {
      {"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400},
      {"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400},
      {"Transfer-Encoding: gzip\r\n\r\n", 501},
      {"Host: a\r\nHost: b\r\n\r\n", 400},
      {"X-Request-Id: \xe9\r\n\r\n", 400},
      {"Content-Length: 11\r\n\r\n", 413},
      {"Transfer-Encoding: chunked\r\n\r\n1;" + std::string(2 * kMaxHeaderBytes, 'x'), 431}};
  for (const auto& [rest, status] : cases) {
    RequestParser parser(10);
    EXPECT_EQ(FeedInPieces("POST / HTTP/1.1\r\n" + rest, 1000, parser), Progress::kRefused);
    EXPECT_EQ(parser.refusal().status, status) << rest.substr(0, 60);
  }
}

}  // namespace
}  // namespace graphtap
