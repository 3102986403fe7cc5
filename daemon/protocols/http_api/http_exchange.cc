#include "daemon/protocols/http_api/http_exchange.h"

#include "daemon/work/in_flight_layout.h"
#include "http/inflate.h"
#include "http/request_id.h"

namespace graphtap {

static_assert(kMaxRequestIdBytes <= InFlightSlot::kMaxIdBytes, "a crash would cut an id short");

absl::Status HttpExchange::Decompress() {
  if (!is_compressed_) return absl::OkStatus();
  absl::StatusOr<std::string> plain = Inflate(body_, max_body_bytes_);
  is_too_large_ = absl::IsOutOfRange(plain.status());
  ASSIGN_OR_RETURN(body_, std::move(plain));
  return absl::OkStatus();
}

void HttpExchange::Finish(const absl::Status& status, const std::string& id) {
  if (!status.ok()) reply_ = ErrorReply(HttpStatus(status), status.message());
  reply_.request_id = id;
  responder_->Respond(std::move(reply_));
}

int HttpExchange::HttpStatus(const absl::Status& status) const {
  return is_too_large_ && absl::IsOutOfRange(status) ? 413 : ToHttpStatus(status.code());
}

}  // namespace graphtap
