#pragma once

#include <memory>

#include "http/message.h"

namespace graphtap {

inline constexpr size_t kMaxHeaderBytes = 16384;

// Reads HTTP/1.1 requests, one after another, from bytes that come in any pieces.
class RequestParser {
 public:
  enum class Progress : uint8_t {
    kNeedMore,  // Call again with the bytes that were left, and more after them.
    kHead,      // request() has all but its body. Call again with what is left, even if nothing.
    kWhole,     // request() is complete. Call Reset() before the next one.
    kRefused,   // refusal() says why. Nothing more can be read from this connection.
  };

  explicit RequestParser(uint64_t max_body_bytes);
  ~RequestParser();

  // Removes what it uses from the start of `bytes`, and leaves at most kMaxHeaderBytes if it needs
  // more.
  Progress Feed(absl::string_view& bytes);

  // Gets ready for the next request.
  void Reset();

  HttpRequest& request() { return request_; }
  const HttpReply& refusal() const { return refusal_; }

 private:
  class Syntax;

  const uint64_t max_body_bytes_;
  HttpRequest request_;
  HttpReply refusal_;
  std::unique_ptr<Syntax> syntax_;
};

}  // namespace graphtap
