#include "http/listener.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "base/status.h"

namespace graphtap {
namespace {

namespace ip = boost::asio::ip;

absl::StatusOr<ip::tcp::endpoint> ParseEndpoint(absl::string_view text) {
  const size_t colon = text.rfind(':');
  absl::string_view host = absl::StripSuffix(absl::StripPrefix(text.substr(0, colon), "["), "]");
  if (host.empty()) host = "0.0.0.0";
  if (host == "localhost") host = "127.0.0.1";
  boost::system::error_code error;
  const ip::address address = ip::make_address(std::string(host), error);
  uint32_t port = 0;
  if (error || colon == absl::string_view::npos ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > UINT16_MAX) {
    return InvalidArgument("'", text,
                           "' is not an IP address and port, such as 127.0.0.1:8501 or [::]:8501");
  }
  return ip::tcp::endpoint(address, port);
}

ListenAddress Describe(const ip::tcp::endpoint& endpoint) {
  const ip::address address = endpoint.address();
  return {address.is_v6() ? absl::StrCat("[", address.to_string(), "]:", endpoint.port())
                          : absl::StrCat(address.to_string(), ":", endpoint.port()),
          address.is_v6(), address.is_loopback()};
}

}  // namespace

absl::StatusOr<ListenAddress> ParseListenAddress(absl::string_view text) {
  ASSIGN_OR_RETURN(const ip::tcp::endpoint endpoint, ParseEndpoint(text));
  return Describe(endpoint);
}

absl::StatusOr<Descriptor> Listen(const ListenAddress& address) {
  ASSIGN_OR_RETURN(const ip::tcp::endpoint endpoint, ParseEndpoint(address.text));
  Descriptor fd(socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!fd.valid() || setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(fd.get(), endpoint.data(), endpoint.size()) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    const int error = errno;
    return absl::ErrnoToStatus(error, "cannot listen on " + address.text);
  }
  return fd;
}

ListenAddress AddressOf(const Descriptor& socket) {
  ip::tcp::endpoint endpoint;
  socklen_t size = endpoint.capacity();
  getsockname(socket.get(), endpoint.data(), &size);
  return Describe(endpoint);
}

}  // namespace graphtap
