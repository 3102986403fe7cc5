#include "http/acceptor.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <list>
#include <map>

#include <boost/asio/steady_timer.hpp>

#include "graphtap/base/clock.h"
#include "http/listener.h"
#include "http/peer.h"
#include "http/tls_relay.h"

namespace graphtap {
namespace {

bool IsOnlyForThisMachine(const Descriptor& listener) {
  int family = 0;
  socklen_t size = sizeof(family);
  getsockopt(listener.get(), SOL_SOCKET, SO_DOMAIN, &family, &size);
  return family == AF_UNIX || AddressOf(listener).is_loopback;
}

}  // namespace

class Acceptor::Impl {
 public:
  Impl(boost::asio::io_context& loop, std::vector<Descriptor> sockets, Options options,
       std::function<void(AcceptedConnection)> on_connection)
      : loop_(loop), options_(std::move(options)), on_connection_(std::move(on_connection)) {
    for (Descriptor& socket : sockets) {
      fcntl(socket.get(), F_SETFL, fcntl(socket.get(), F_GETFL) | O_NONBLOCK);
      const bool is_loopback = IsOnlyForThisMachine(socket);
      listeners_.push_back({{loop.get_executor(), socket.Release()}, is_loopback});
      AwaitClient(listeners_.back());
    }
  }

  void RenewTls(std::shared_ptr<const TlsContext> tls) {
    if (options_.tls != nullptr) options_.tls = std::move(tls);
  }

  void Stop() {
    boost::system::error_code ignored;
    for (Listener& listener : listeners_) std::ignore = listener.socket.close(ignored);
    for (const auto& [number, relay] : Relays(relays_)) {
      if (relay->is_shaking_hands()) relay->Close();
    }
  }

  void AwaitFlushed(std::function<void()> on_flushed) {
    on_flushed_ = std::move(on_flushed);
    ReportIfFlushed();
  }

 private:
  using Relays = std::map<uint64_t, std::shared_ptr<TlsRelay>>;

  struct Listener {
    boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type> socket;
    bool is_loopback;
    bool is_paused = false;  // An accept has failed, and the next sweep tries again.
  };

  void AwaitClient(Listener& listener) {
    listener.socket.async_wait(boost::asio::posix::descriptor_base::wait_read,
                               [this, &listener](const auto& /*error*/) { Accept(listener); });
  }

  void Accept(Listener& listener) {
    constexpr int kMaxAcceptsInATurn = 64;
    if (!listener.socket.is_open()) return;
    for (int i = 0; i < kMaxAcceptsInATurn; ++i) {
      Descriptor socket(
          accept4(listener.socket.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (socket.valid()) {
        Admit(std::move(socket), listener.is_loopback);
      } else if (errno == EAGAIN || errno == ECONNABORTED) {
        break;
      } else {
        // If the process is out of descriptors, another try would fail at once.
        listener.is_paused = true;
        return SweepSoon();
      }
    }
    AwaitClient(listener);
  }

  void Admit(Descriptor socket, bool is_loopback) {
    const int on = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    if (options_.tls == nullptr) {
      const auto find_user = [fd = socket.get()] { return FindPeerUser(fd); };
      return on_connection_({std::move(socket), is_loopback, find_user});
    }
    if (relays_.size() >= options_.max_connections) return;
    const uint64_t number = relays_made_++;
    const auto find_user = [this, number] {
      const auto relay = relays_.find(number);
      return relay != relays_.end() ? FindPeerUser(relay->second->client_socket()) : std::nullopt;
    };
    const auto on_ready = [this, is_loopback, find_user](Descriptor plain) {
      on_connection_({std::move(plain), is_loopback, find_user});
    };
    const auto on_closed = [this, number] {
      relays_.erase(number);
      ReportIfFlushed();
    };
    const auto relay = std::make_shared<TlsRelay>(
        loop_, std::move(socket), *options_.tls,
        TlsRelay::Options{options_.protocol, options_.client_timeout, on_ready, on_closed});
    relays_[number] = relay;
    relay->Pump();
    SweepSoon();
  }

  void SweepSoon() {
    if (is_sweep_due_) return;
    is_sweep_due_ = true;
    sweeper_.expires_after(std::chrono::milliseconds(100));
    sweeper_.async_wait([this](const auto& /*error*/) {
      is_sweep_due_ = false;
      const absl::Duration now = SystemClock().Elapsed();
      for (const auto& [number, relay] : Relays(relays_)) relay->CheckDeadline(now);
      for (Listener& listener : listeners_) {
        if (!listener.is_paused) continue;
        listener.is_paused = false;
        Accept(listener);
      }
      ReportIfFlushed();
      if (!relays_.empty()) SweepSoon();
    });
  }

  void ReportIfFlushed() {
    const auto is_flushed = [](const auto& entry) { return entry.second->is_flushed(); };
    if (!on_flushed_ || !std::ranges::all_of(relays_, is_flushed)) return;
    const std::function<void()> report = std::move(on_flushed_);
    on_flushed_ = nullptr;
    report();
  }

  boost::asio::io_context& loop_;
  Options options_;
  const std::function<void(AcceptedConnection)> on_connection_;
  std::list<Listener> listeners_;
  Relays relays_;
  uint64_t relays_made_ = 0;
  boost::asio::steady_timer sweeper_{loop_};
  bool is_sweep_due_ = false;
  std::function<void()> on_flushed_;
};

Acceptor::Acceptor(boost::asio::io_context& loop, std::vector<Descriptor> listeners,
                   Options options, std::function<void(AcceptedConnection)> on_connection)
    : impl_(std::make_unique<Impl>(loop, std::move(listeners), std::move(options),
                                   std::move(on_connection))) {}

Acceptor::~Acceptor() = default;

void Acceptor::RenewTls(std::shared_ptr<const TlsContext> tls) { impl_->RenewTls(std::move(tls)); }
void Acceptor::Stop() { impl_->Stop(); }

void Acceptor::AwaitFlushed(std::function<void()> on_flushed) {
  impl_->AwaitFlushed(std::move(on_flushed));
}

}  // namespace graphtap
