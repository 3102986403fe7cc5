#pragma once

#include "daemon/serving/exchange.h"
#include "http/server.h"

namespace graphtap {

// The part of an exchange that is the same for every API over HTTP.
class HttpExchange : public Exchange {
 public:
  // Takes the body of `request`, which may grow to `max_body_bytes` as it is decompressed.
  HttpExchange(HttpRequest& request, uint64_t max_body_bytes, std::shared_ptr<Responder> responder)
      : is_compressed_(request.is_compressed),
        max_body_bytes_(max_body_bytes),
        responder_(std::move(responder)),
        body_(std::move(request.body)) {}

  void Finish(const absl::Status& status, const std::string& id) override;
  absl::string_view message() const final { return body_; }
  void ReleaseMessage() override { std::string().swap(body_); }
  int HttpStatus(const absl::Status& status) const final;

 protected:
  // Call this once, before body().
  absl::Status Decompress();
  std::string& body() { return body_; }

  // What Finish() sends if all goes well.
  HttpReply& reply() { return reply_; }

 private:
  const bool is_compressed_;
  const uint64_t max_body_bytes_;
  const std::shared_ptr<Responder> responder_;
  std::string body_;
  bool is_too_large_ = false;
  HttpReply reply_;
};

}  // namespace graphtap
