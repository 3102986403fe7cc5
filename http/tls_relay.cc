#include "http/tls_relay.h"

#include <sys/socket.h>

#include <boost/asio/post.hpp>

#include "graphtap/base/clock.h"

namespace graphtap {
namespace {

// To close with bytes unread would reset the connection, and could take the last reply with it. So
// for this long, what the client still sends is read and thrown away.
constexpr absl::Duration kRelayLinger = absl::Seconds(2);

// A fast client must not keep the event loop to itself.
constexpr int kMaxRoundsInATurn = 16;

constexpr absl::string_view kUseHttps =
    "HTTP/1.0 400 Bad Request\r\nContent-Type: application/json\r\n\r\n"
    R"({"error":"This port speaks TLS, so use https://."})";

}  // namespace

TlsRelay::TlsRelay(boost::asio::io_context& loop, Descriptor client, const TlsContext& context,
                   Options options)
    : options_(std::move(options)),
      protocols_(static_cast<char>(options_.protocol.size()) + std::string(options_.protocol)),
      client_(loop.get_executor()),
      server_(loop.get_executor()),
      session_(ssl_.SSL_new(context.get()), ssl_.SSL_free),
      deadline_(SystemClock().Elapsed() + options_.client_timeout) {
  boost::system::error_code error;
  if (session_ == nullptr || ssl_.SSL_set_fd(session_.get(), client.get()) != 1 ||
      ssl_.SSL_set_ex_data(session_.get(), 0, &protocols_) != 1 ||
      client_.assign(client.get(), error))
    return;
  client.Release();
}

void TlsRelay::Pump() {
  if (!client_.is_open()) return Close();
  for (int round = 0; round < kMaxRoundsInATurn; ++round) {
    bool goes_on = phase_ == Phase::kHandshake && ShakeHands();
    goes_on |= phase_ == Phase::kOpen && MoveInward();
    goes_on |= phase_ == Phase::kOpen && MoveOutward();
    goes_on |= phase_ == Phase::kLingering && Linger();
    if (!goes_on) return;
  }
  boost::asio::post(client_.get_executor(), [self = shared_from_this()] { self->Pump(); });
}

bool TlsRelay::ShakeHands() {
  ssl_.ERR_clear_error();
  if (const int result = ssl_.SSL_accept(session_.get()); result != 1) {
    if (ERR_GET_REASON(ssl_.ERR_peek_last_error()) == SSL_R_HTTP_REQUEST)
      send(client_socket(), kUseHttps.data(), kUseHttps.size(), MSG_NOSIGNAL);
    AwaitClientOrClose(result);
    return false;
  }
  std::array pair = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair.data());
  Descriptor ours(pair[0]);
  Descriptor theirs(pair[1]);
  if (boost::system::error_code error; server_.assign(ours.get(), error)) {
    Close();
    return false;
  }
  ours.Release();
  phase_ = Phase::kOpen;
  deadline_ = absl::InfiniteDuration();
  options_.on_ready(std::move(theirs));
  return true;
}

bool TlsRelay::MoveInward() {
  if (has_client_ended_) return false;
  if (inward_.is_empty()) {
    inward_.begin = inward_.end = 0;
    ssl_.ERR_clear_error();
    const int result =
        ssl_.SSL_read_ex(session_.get(), inward_.bytes.data(), inward_.bytes.size(), &inward_.end);
    if (ssl_.SSL_get_error(session_.get(), result) == SSL_ERROR_ZERO_RETURN) {
      has_client_ended_ = true;
      shutdown(server_.native_handle(), SHUT_WR);
      return false;
    }
    if (result != 1) {
      AwaitClientOrClose(result);
      return false;
    }
  }
  const ssize_t sent = send(server_.native_handle(), &inward_.bytes[inward_.begin],
                            inward_.end - inward_.begin, MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) {
    Await(server_, Stream::wait_write);
    return false;
  }
  // A server that has closed its end wants no more, but its last reply may still be on its way.
  inward_.begin = sent < 0 ? inward_.end : inward_.begin + sent;
  return true;
}

bool TlsRelay::MoveOutward() {
  if (outward_.is_empty()) {
    const ssize_t received =
        recv(server_.native_handle(), outward_.bytes.data(), outward_.bytes.size(), 0);
    if (received < 0 && errno == EAGAIN) {
      Await(server_, Stream::wait_read);
      return false;
    }
    if (received <= 0) {
      ssl_.SSL_shutdown(session_.get());
      shutdown(client_socket(), SHUT_WR);
      phase_ = Phase::kLingering;
      deadline_ = SystemClock().Elapsed() + kRelayLinger;
      return true;
    }
    outward_.begin = 0;
    outward_.end = received;
    deadline_ = SystemClock().Elapsed() + options_.client_timeout;
  }
  size_t written = 0;
  ssl_.ERR_clear_error();
  const int result = ssl_.SSL_write_ex(session_.get(), &outward_.bytes[outward_.begin],
                                       outward_.end - outward_.begin, &written);
  if (result != 1) {
    AwaitClientOrClose(result);
    return false;
  }
  outward_.begin += written;
  if (outward_.is_empty()) deadline_ = absl::InfiniteDuration();
  return true;
}

bool TlsRelay::Linger() {
  const ssize_t received = recv(client_socket(), inward_.bytes.data(), inward_.bytes.size(), 0);
  if (received < 0 && errno == EAGAIN) {
    Await(client_, Stream::wait_read);
  } else if (received <= 0) {
    Close();
  }
  return received > 0;
}

// Acts on the `result` of a call to OpenSSL that did not succeed.
void TlsRelay::AwaitClientOrClose(int result) {
  const int error = ssl_.SSL_get_error(session_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return Await(client_, Stream::wait_read);
  if (error == SSL_ERROR_WANT_WRITE) return Await(client_, Stream::wait_write);
  if (phase_ != Phase::kHandshake) return Close();
  // The client should get to read why it was refused.
  shutdown(client_socket(), SHUT_WR);
  phase_ = Phase::kLingering;
  deadline_ = SystemClock().Elapsed() + kRelayLinger;
}

void TlsRelay::Await(Stream& stream, Stream::wait_type event) {
  bool& is_awaited =
      is_awaited_[(&stream == &client_ ? 0 : 2) + (event == Stream::wait_read ? 0 : 1)];
  if (is_awaited) return;
  is_awaited = true;
  stream.async_wait(event, [self = shared_from_this(), &is_awaited](const auto& /*error*/) {
    is_awaited = false;
    self->Pump();
  });
}

void TlsRelay::CheckDeadline(absl::Duration now) {
  if (now >= deadline_) Close();
}

void TlsRelay::Close() {
  if (phase_ == Phase::kClosed) return;
  phase_ = Phase::kClosed;
  boost::system::error_code ignored;
  std::ignore = client_.close(ignored);
  std::ignore = server_.close(ignored);
  options_.on_closed();
}

}  // namespace graphtap
