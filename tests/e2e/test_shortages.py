"""A daemon that is short of memory, of threads, or of clients that read."""

import os
import resource
import shutil
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import DAEMON, constant, counter_graph, job, wait_until
from service import ServiceCase, node, placeholder, read_reply

IS_SANITIZED = b"san_init" in DAEMON.read_bytes()
ECHO = placeholder("x", "DT_STRING") + node("y", "Identity", "x")


class ShortageTest(ServiceCase):
    def configure_echo(self, *top):
        self.write("g.pbtxt", ECHO)
        self.configure(*top, job("m", "g.pbtxt", "serve = true", 'fetch = "y"'))

    def echo(self, text):
        return self.predict({"inputs": [text]})

    def count_from_status(self, name):
        status = Path(f"/proc/{self.daemon.pid}/status").read_text()
        return int(status.split(f"{name}:")[1].split()[0])

    def count_sockets(self):
        """Another may close at any moment."""
        return sum(os.path.realpath(path).count("socket:")
                   for path in Path(f"/proc/{self.daemon.pid}/fd").iterdir())

    def leave_unread(self, size):
        connection = self.send({"inputs": ["x" * size]})
        return connection.getresponse()

    @unittest.skipIf(IS_SANITIZED, "SKIPPED: a sanitizer cannot run under a limit on memory")
    def test_requests_that_memory_does_not_allow_fail_alone(self):
        self.configure_echo("workers = 3")
        self.launch()
        self.echo("warm")
        bodies = [b'{"inputs":[' + b'"",' * 8_000_000 + b'""]}',
                  b'{"inputs":[' + b'"longer than a short string",' * 1_500_000 + b'""]}']

        def post(body):
            connection = self.connect()
            try:
                connection.request("POST", "/v1/models/m:predict", body)
            except ConnectionError:
                return 429  # It was refused while it was still being sent.
            status = connection.getresponse().status
            connection.close()  # A daemon that stops would wait for a large reply to be read.
            return status

        base = self.count_from_status("VmSize") << 10
        statuses = set()
        for spare in (300 << 20, 150 << 20, 60 << 20):
            resource.prlimit(self.daemon.pid, resource.RLIMIT_AS,
                             (base + spare, resource.RLIM_INFINITY))
            with ThreadPoolExecutor(4) as pool:
                statuses |= set(pool.map(post, bodies * 2))
            self.assertEqual(self.echo("still here").body, {"outputs": ["still here"]})
        self.assertEqual(statuses - {200}, {429})
        self.stop(self.daemon)

    @unittest.skipUnless(os.geteuid() == 0 and not IS_SANITIZED,
                         "SKIPPED: only root can start a user with no other process")
    def test_with_no_more_threads_it_goes_on_with_those_that_it_has(self):
        self.write("count.pbtxt", counter_graph())
        beat = ['init = "init"', 'target = "say"', 'every = "0s"', "checkpoint_steps = 1000"]
        self.configure_echo(*(job(f"j{n}", "count.pbtxt", *beat) for n in range(8)))
        self.dir.chmod(0o777)
        # It needs a thread for each run, and six more besides its workers.
        self.launch(program=shutil.copy(DAEMON, self.dir), user=54323, extra_groups=[],
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NPROC, (18, 18)))
        wait_until(lambda: min(entry["steps"] for name, entry in self.jobs().items()
                               if name != "m") > 2000)
        wait_until(lambda: self.count_from_status("Threads") == 18)
        self.assertEqual(self.echo("hello").body, {"outputs": ["hello"]})
        self.assertEqual(self.curl("/api/runs").status, 429)
        self.configure_echo(*(job(f"j{n}", "count.pbtxt", *beat) for n in range(20)))
        self.assertIn("refuses another thread", self.admin("reload", status=1).stderr)
        self.stop(self.daemon)

    @unittest.skipUnless(os.geteuid() == 0 and not IS_SANITIZED,
                         "SKIPPED: only root can start a user with no other process")
    def test_a_large_op_does_without_the_threads_that_it_cannot_have(self):
        self.write("g.pbtxt", constant("size", "DT_INT32", "tensor_shape { dim { size: 2 } } "
                                                           "int_val: [512, 512]")
                   + node("x", "RandomUniform", "size", dtype="type: DT_FLOAT")
                   + node("y", "MatMul", "x", "x"))
        self.dir.chmod(0o777)
        self.call("run", "g.pbtxt", "--fetch", "y", program=self.copy_graphtap("copy"),
                  user=54324, extra_groups=[],
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NPROC, (1, 1)))

    def test_unread_replies_count_against_the_limit_and_make_way_for_others(self):
        self.configure_echo("[http]", 'max_body_bytes = "16MiB"', 'max_buffered_bytes = "40MiB"')
        self.launch()
        sockets = self.count_sockets()
        held = []
        while len(held) < 6:
            try:
                reply = self.leave_unread(15 << 20)
            except ConnectionError:
                continue  # The others had not yet stalled for long enough.
            held += [reply] * (reply.status == 200)
        wait_until(lambda: self.count_sockets() <= sockets + 2)
        self.assertEqual(len(held[-1].read()), (15 << 20) + len('{"outputs":[""]}'))

    def test_a_client_that_stops_reading_gets_client_timeout_however_long_its_reply(self):
        self.configure_echo("[http]", 'client_timeout = "1s"')
        self.launch()
        sockets = self.count_sockets()
        reply = self.leave_unread(30 << 20)
        self.assertEqual(reply.status, 200)
        wait_until(lambda: self.count_sockets() == sockets)
        self.assertEqual(read_reply(self.send({"inputs": ["a"]})).status, 200)
