#include "http/server.h"

#include <atomic>
#include <set>

#include <absl/strings/str_cat.h>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/shortage.h"
#include "graphtap/base/clock.h"
#include "http/acceptor.h"
#include "http/request_id.h"
#include "http/request_parser.h"

namespace graphtap {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<asio::generic::stream_protocol, Executor>;

constexpr size_t kBufferBytes = 4 * kMaxHeaderBytes;
constexpr absl::Duration kLinger = absl::Seconds(2);
constexpr absl::Duration kIdleTimeWhenDraining = absl::Milliseconds(200);
constexpr std::chrono::milliseconds kSweepPeriod(100);

// A client that has taken nothing of its reply for this long makes way for others' requests.
constexpr absl::Duration kStalledAfter = absl::Seconds(1);

// Connections over the limit that are kept long enough to be told so.
constexpr size_t kMaxTurnedAway = 16;

absl::Duration TimeEarnedBy(size_t bytes) {
  return absl::Seconds(1) * bytes / kBytesThatEarnASecond;
}

}  // namespace

struct HttpServer::State {
  void Admit(AcceptedConnection accepted);
  void SweepSoon();
  bool MakeRoom(const Connection& asker, absl::Duration least_stall);
  void ReportIfDrained() {
    if (!on_drained || !connections.empty()) return;
    acceptor->AwaitFlushed(std::exchange(on_drained, nullptr));
  }

  asio::io_context& loop;
  const HttpLimits limits;
  HttpHandler& handler;
  const std::shared_ptr<std::atomic<uint64_t>> buffered_bytes;
  std::optional<Acceptor> acceptor;
  std::set<std::shared_ptr<Connection>> connections;

  // One timer looks at every deadline, which costs a request far less than a timer of its own.
  asio::steady_timer sweeper{loop};
  bool is_sweep_due = false;

  bool is_draining = false;
  std::function<void()> on_drained;
};

// Takes one request at a time: reads it, waits for the handler, and writes the reply.
class HttpServer::Connection final : public Responder,
                                     public std::enable_shared_from_this<Connection> {
 public:
  Connection(State* server, Socket socket, AcceptedConnection accepted)
      : server_(*server),
        socket_(std::move(socket)),
        is_loopback_(accepted.is_loopback),
        find_user_(std::move(accepted.find_user)),
        parser_(server->limits.max_body_bytes) {}

  void Start() {
    Enter(Phase::kIdle, server_.limits.client_timeout);
    Read();
  }

  void Respond(HttpReply reply) override {
    asio::post(socket_.get_executor(),
               [self = shared_from_this(), reply = std::move(reply)]() mutable {
                 self->Send(std::move(reply));
               });
  }

  Flow flow() const override { return flow_; }

  void Push(std::string part) override {
    if (Flow ready = Flow::kReady; !flow_.compare_exchange_strong(ready, Flow::kBusy)) return;
    asio::post(socket_.get_executor(),
               [this, self = shared_from_this(), part = std::move(part)]() mutable {
                 if (phase_ == Phase::kClosed) return;
                 head_.clear();
                 body_ = std::move(part);
                 BeginReply();
               });
  }

  void EndStream() override {
    flow_ = Flow::kClosed;
    asio::post(socket_.get_executor(), [self = shared_from_this()] { self->Close(); });
  }

  std::optional<uid_t> FindLocalUser() override {
    if (!local_user_ && phase_ != Phase::kClosed) local_user_ = find_user_();
    return local_user_;
  }

  // Answers before the request is whole, after which nothing more can be read.
  void Refuse(HttpReply reply) {
    has_unread_bytes_ = true;
    Send(std::move(reply));
  }

  void CheckDeadline(absl::Duration now) {
    if (is_stream_ && server_.is_draining) return Close();
    // A client that has just had a reply may be sending again, and would not know what became of
    // it.
    if (phase_ == Phase::kIdle && server_.is_draining)
      deadline_ = std::min(deadline_, now + kIdleTimeWhenDraining);
    const bool is_under_way = phase_ == Phase::kReading || phase_ == Phase::kWriting;
    if (now < deadline_ && !(is_under_way && now > progress_at_ + server_.limits.client_timeout))
      return;
    if (phase_ != Phase::kReading) return Close();
    error_code ignored;
    std::ignore = socket_.cancel(ignored);
    Refuse(ErrorReply(408, "The request came too slowly for http.client_timeout."));
  }

  // When the client last took a part of its reply. Nothing if it has none to take.
  std::optional<absl::Duration> reply_progress_at() const {
    return reply_bytes_ > 0 ? std::optional(progress_at_) : std::nullopt;
  }

  void Close() {
    if (phase_ == Phase::kClosed) return;
    phase_ = Phase::kClosed;
    ReleaseBody();
    ReleaseReply();
    flow_ = Flow::kClosed;
    error_code ignored;
    std::ignore = socket_.close(ignored);
    server_.connections.erase(shared_from_this());
    server_.ReportIfDrained();
  }

 private:
  enum class Phase : uint8_t {
    kIdle,
    kReading,
    kHandling,
    kWriting,
    kStreaming,
    kLingering,
    kClosed
  };

  void Enter(Phase phase, absl::Duration timeout) {
    phase_ = phase;
    progress_at_ = SystemClock().Elapsed();
    deadline_ = progress_at_ + timeout;
  }

  void NoteProgress(size_t bytes) {
    progress_at_ = SystemClock().Elapsed();
    deadline_ += TimeEarnedBy(bytes);
  }

  RequestParser::Progress Feed() {
    using Progress = RequestParser::Progress;
    const auto progress =
        CatchShortage([&]() -> absl::StatusOr<Progress> { return parser_.Feed(unread_); });
    is_out_of_memory_ = !progress.ok();
    return progress.value_or(Progress::kRefused);
  }

  void Read() {
    if (unread_.empty()) {
      unread_ = {buffer_.get(), 0};
    } else {
      unread_ = {static_cast<char*>(std::memmove(buffer_.get(), unread_.data(), unread_.size())),
                 unread_.size()};
    }
    socket_.async_read_some(
        asio::buffer(buffer_.get() + unread_.size(), kBufferBytes - unread_.size()),
        [this, self = shared_from_this()](const error_code& error, size_t count) {
          if (phase_ != Phase::kIdle && phase_ != Phase::kReading) return;  // It timed out.
          if (error) return Close();
          unread_ = {buffer_.get(), unread_.size() + count};
          Parse();
        });
  }

  void Parse() {
    if (phase_ == Phase::kIdle) Enter(Phase::kReading, server_.limits.client_timeout);
    RequestParser::Progress progress = Feed();
    bool is_awaited = false;
    if (progress == RequestParser::Progress::kHead) {
      EnsureId();
      std::optional<HttpReply> reply = server_.handler.CheckHead(request(), is_loopback_, headers_);
      progress = Feed();
      if (reply && progress == RequestParser::Progress::kWhole) return Send(*std::move(reply));
      if (reply) return Refuse(*std::move(reply));
      is_awaited = request().expects_continue;
    }
    if (is_out_of_memory_) return Refuse(ErrorReply(429, "There is no memory for the request."));
    if (progress == RequestParser::Progress::kRefused) return Refuse(parser_.refusal());

    const size_t gained = request().body.size() - body_bytes_;
    body_bytes_ += gained;
    *server_.buffered_bytes += gained;
    if (gained > 0 && !server_.MakeRoom(*this, kStalledAfter))
      return Refuse(ErrorReply(429, "Other requests have used up http.max_buffered_bytes."));
    if (progress == RequestParser::Progress::kWhole) {
      phase_ = Phase::kHandling;
      deadline_ = absl::InfiniteDuration();
      return server_.handler.Handle(request(), shared_from_this());
    }
    NoteProgress(gained);
    if (!is_awaited) return Read();
    phase_ = Phase::kWriting;
    head_ = "HTTP/1.1 100 Continue\r\n\r\n";
    Write(0);
  }

  void Send(HttpReply reply) {
    EnsureId();
    ReleaseBody();
    is_stream_ = reply.is_stream;
    if (is_stream_) Linger();  // Reading is how the server learns that the client has gone.
    request().keeps_alive &= !has_unread_bytes_ && !server_.is_draining && !is_stream_;
    if (reply.status == 429) headers_ += "Retry-After: 1\r\n";
    FormatReplyHead(reply, request(), headers_, head_);
    if (request().method != "HEAD") body_ = std::move(reply.body);
    is_answered_ = true;
    BeginReply();
  }

  void BeginReply() {
    // A small reply goes into the kernel's buffer at once, so it does not count as buffered.
    reply_bytes_ = body_.size() > kBufferBytes ? body_.size() : 0;
    *server_.buffered_bytes += reply_bytes_;
    if (reply_bytes_ > 0) server_.MakeRoom(*this, absl::ZeroDuration());
    Enter(Phase::kWriting, server_.limits.client_timeout);
    Write(0);
  }

  // Goes on after the first `sent` bytes of the head and the body.
  void Write(size_t sent) {
    const std::array<asio::const_buffer, 2> parts = {
        asio::buffer(head_) + sent, asio::buffer(body_) + (sent - std::min(sent, head_.size()))};
    socket_.async_write_some(
        parts, [this, self = shared_from_this(), sent](const error_code& error, size_t count) {
          if (error || phase_ == Phase::kClosed) return Close();
          if (sent + count == head_.size() + body_.size()) return OnWritten();
          NoteProgress(count);
          Write(sent + count);
        });
  }

  void OnWritten() {
    ReleaseReply();
    if (is_stream_) {
      Enter(Phase::kStreaming, absl::InfiniteDuration());
      Flow busy = Flow::kBusy;
      flow_.compare_exchange_strong(busy, Flow::kReady);
      return;
    }
    if (!is_answered_) {  // That was "100 Continue", so the body comes next.
      phase_ = Phase::kReading;
      return Read();
    }
    is_answered_ = false;
    if (!request().keeps_alive) {
      if (!has_unread_bytes_ && unread_.empty()) return Close();
      error_code ignored;
      std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
      Enter(Phase::kLingering, kLinger);
      return Linger();
    }
    parser_.Reset();
    headers_.clear();
    Enter(Phase::kIdle, server_.limits.idle_timeout);
    if (unread_.empty()) return Read();
    Parse();
  }

  // To close with bytes unread would reset the connection, and could take the reply with it.
  void Linger() {
    socket_.async_read_some(asio::buffer(buffer_.get(), kBufferBytes),
                            [this, self = shared_from_this()](const error_code& error, size_t) {
                              if (error) return Close();
                              Linger();
                            });
  }

  void ReleaseBody() {
    *server_.buffered_bytes -= std::exchange(body_bytes_, 0);
    std::string().swap(request().body);
  }

  void ReleaseReply() {
    *server_.buffered_bytes -= std::exchange(reply_bytes_, 0);
    std::string().swap(body_);
  }

  void EnsureId() {
    if (request().id.empty()) request().id = NewRequestId();
  }

  HttpRequest& request() { return parser_.request(); }

  State& server_;
  Socket socket_;
  const bool is_loopback_;
  const std::function<std::optional<uid_t>()> find_user_;
  Phase phase_ = Phase::kIdle;
  absl::Duration deadline_;
  absl::Duration progress_at_;
  std::optional<uid_t> local_user_;

  const std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(kBufferBytes);
  absl::string_view unread_;  // Part of `buffer_`.
  RequestParser parser_;
  size_t body_bytes_ = 0;  // Both are this connection's part of State::buffered_bytes.
  size_t reply_bytes_ = 0;
  bool has_unread_bytes_ = false;
  bool is_out_of_memory_ = false;

  std::string headers_;
  std::string head_;
  std::string body_;
  bool is_answered_ = false;  // What is being written is the reply, and not "100 Continue".
  bool is_stream_ = false;
  std::atomic<Flow> flow_ = Flow::kBusy;
};

void HttpServer::State::Admit(AcceptedConnection accepted) {
  if (connections.size() >= limits.max_connections + kMaxTurnedAway) return;
  Socket socket(loop.get_executor());
  if (error_code error; socket.assign({AF_UNSPEC, 0}, accepted.socket.get(), error)) return;
  accepted.socket.Release();
  const auto connection =
      std::make_shared<Connection>(this, std::move(socket), std::move(accepted));
  connections.insert(connection);
  if (connections.size() <= limits.max_connections) {
    connection->Start();
  } else {
    connection->Refuse(
        ErrorReply(429, absl::StrCat("The limit is ", limits.max_connections, " connections.")));
  }
  SweepSoon();
}

// Closes the connections whose replies have waited longest, and at least `least_stall`, until what
// is buffered is within its limit. Returns whether it is.
bool HttpServer::State::MakeRoom(const Connection& asker, absl::Duration least_stall) {
  while (*buffered_bytes > limits.max_buffered_bytes) {
    std::shared_ptr<Connection> slowest;
    absl::Duration oldest = SystemClock().Elapsed() - least_stall;
    for (const auto& connection : connections) {
      const std::optional<absl::Duration> progress_at = connection->reply_progress_at();
      if (connection.get() == &asker || !progress_at || *progress_at > oldest) continue;
      slowest = connection;
      oldest = *progress_at;
    }
    if (slowest == nullptr) return false;
    slowest->Close();
  }
  return true;
}

void HttpServer::State::SweepSoon() {
  if (is_sweep_due) return;
  is_sweep_due = true;
  sweeper.expires_after(kSweepPeriod);
  sweeper.async_wait([this](const error_code&) {
    is_sweep_due = false;
    const absl::Duration now = SystemClock().Elapsed();
    for (const auto& connection : std::vector(connections.begin(), connections.end()))
      connection->CheckDeadline(now);
    if (!connections.empty()) SweepSoon();
  });
}

HttpServer::HttpServer(asio::io_context& loop, std::vector<Descriptor> listeners,
                       const ServerOptions& options, HttpHandler* handler)
    : state_(new State{loop, options.limits, *handler, options.buffered_bytes}) {
  const Acceptor::Options accepting{options.tls, "http/1.1", options.limits.client_timeout,
                                    options.limits.max_connections + kMaxTurnedAway};
  state_->acceptor.emplace(loop, std::move(listeners), accepting,
                           std::bind_front(&State::Admit, state_.get()));
}

HttpServer::~HttpServer() = default;

void HttpServer::RenewTls(std::shared_ptr<const TlsContext> tls) {
  state_->acceptor->RenewTls(std::move(tls));
}

void HttpServer::Drain(std::function<void()> on_drained) {
  state_->is_draining = true;
  state_->on_drained = std::move(on_drained);
  state_->acceptor->Stop();
  state_->ReportIfDrained();
}

}  // namespace graphtap
