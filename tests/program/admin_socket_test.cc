#include "program/admin_socket.h"

#include <sys/socket.h>

#include <thread>

#include "program/unix_socket.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

class CallDaemonTest : public testing::Test {
 protected:
  CallDaemonTest() {
    Must(LocalFileSystem().CreateDirectories(directory));
    EXPECT_EQ(BindUnixSocket(listener, path), 0);
  }

  // Calls a stand-in for the daemon, which notes the request in `received` and sends `reply`.
  absl::StatusOr<proto::AdminReply> CallAndAnswer(const proto::AdminReply& reply) {
    EXPECT_EQ(listen(listener.get(), 1), 0);
    const std::jthread daemon([&] {
      const Descriptor connection(accept(listener.get(), nullptr, nullptr));
      EXPECT_TRUE(received.ParseFromFileDescriptor(connection.get()));
      EXPECT_TRUE(reply.SerializeToFileDescriptor(connection.get()));
    });
    proto::AdminRequest request;
    request.set_job("room");
    return CallDaemon(path, request, absl::Minutes(1));
  }

  const TempDir dir;
  const std::string directory = dir / std::string(200, 'd');  // Too long for a socket's address.
  const std::string path = directory + "/a.sock";
  const Descriptor listener = NewUnixSocket();
  proto::AdminRequest received;
};

TEST_F(CallDaemonTest, ARequestAndItsReplyCrossASocketWithALongPath) {
  proto::AdminReply reply;
  reply.set_code(0);
  reply.set_message("paused");
  EXPECT_EQ(Must(CallAndAnswer(reply)).message(), "paused");
  EXPECT_EQ(received.job(), "room");
}

TEST_F(CallDaemonTest, AnErrorInTheReplyIsReturnedAsAnError) {
  proto::AdminReply reply;
  reply.set_code(static_cast<int>(absl::StatusCode::kNotFound));
  reply.set_message("no such job");
  EXPECT_THAT(CallAndAnswer(reply), FailsWith("NOT_FOUND: no such job"));
}

TEST_F(CallDaemonTest, ADaemonThatIsAbsentOrHangsUpIsUnavailable) {
  for (const std::string& socket : {path, dir / "none.sock"})
    EXPECT_THAT(CallDaemon(socket, {}, absl::Minutes(1)), FailsWith("UNAVAILABLE: no daemon"));
  EXPECT_THAT(CallAndAnswer({}), FailsWith("went away"));
}

}  // namespace
}  // namespace graphtap
