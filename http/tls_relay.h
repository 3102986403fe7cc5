#pragma once

#include <array>
#include <functional>
#include <memory>

#include <absl/time/time.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>

#include "base/descriptor.h"
#include "http/openssl.h"
#include "http/tls_context.h"

namespace graphtap {

// Speaks TLS with one client, and passes the plain bytes through a socket pair. So the HTTP server
// and gRPC's library both get an ordinary socket, and share one implementation of TLS. Only the
// event loop's thread may call it.
class TlsRelay : public std::enable_shared_from_this<TlsRelay> {
 public:
  struct Options {
    absl::string_view protocol;     // Its name in ALPN.
    absl::Duration client_timeout;  // For the handshake, and for the client to take bytes.

    // Gets the server's end of the pair, once the handshake has succeeded.
    std::function<void(Descriptor)> on_ready;
    std::function<void()> on_closed;
  };

  // `client` must not block.
  TlsRelay(boost::asio::io_context& loop, Descriptor client, const TlsContext& context,
           Options options);

  // Moves what can be moved, and has the loop call it again. Call it once, to start.
  void Pump();

  void CheckDeadline(absl::Duration now);
  void Close();

  bool is_shaking_hands() const { return phase_ == Phase::kHandshake; }

  // Whether all that the server will ever send has been handed to the kernel.
  bool is_flushed() const { return phase_ >= Phase::kLingering; }
  int client_socket() { return client_.native_handle(); }

 private:
  using Stream =
      boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type>;

  enum class Phase : uint8_t { kHandshake, kOpen, kLingering, kClosed };

  // The bytes on their way in one direction.
  struct Buffer {
    bool is_empty() const { return begin == end; }

    std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> bytes;
    size_t begin = 0;
    size_t end = 0;
  };

  // Each of these returns whether to call it again at once.
  bool ShakeHands();
  bool MoveInward();
  bool MoveOutward();
  bool Linger();

  void AwaitClientOrClose(int result);
  void Await(Stream& stream, Stream::wait_type event);

  const OpenSsl& ssl_ = *LoadOpenSsl();
  const Options options_;
  std::string protocols_;
  Stream client_;
  Stream server_;
  const std::unique_ptr<SSL, decltype(&SSL_free)> session_;
  Phase phase_ = Phase::kHandshake;
  absl::Duration deadline_;
  bool has_client_ended_ = false;
  std::array<bool, 4> is_awaited_{};  // For each stream, whether reading and writing are.
  Buffer inward_;
  Buffer outward_;
};

}  // namespace graphtap
