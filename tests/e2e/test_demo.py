"""`graphtap demo`, from an installation that has nothing but the programs."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.request

from harness import DAEMON, PATIENCE_SECONDS, Case, wait_until

LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class DemoTest(Case):
    def setUp(self):
        super().setUp()
        self.program = self.copy_graphtap("install")
        shutil.copy(DAEMON, self.program.parent)
        self.temporary = self.dir / "tmp"
        self.temporary.mkdir()
        self.env = {**os.environ, "TMPDIR": str(self.temporary)}

    def start_demo(self, *flags):
        demo = self.start("demo", *flags, program=self.program, env=self.env)
        wait_until(lambda: "assertion failed" in demo.out.read_text() or demo.poll() is not None)
        self.assertIsNone(demo.poll(), demo.err.read_text())
        return demo, re.search(r"http://\S+", demo.out.read_text())[0]

    def test_it_follows_the_graph_serves_the_dashboard_and_leaves_nothing(self):
        demo, url = self.start_demo()
        self.assertIn("room is at 23.8765526 C", demo.out.read_text())
        wait_until(lambda: [run["run"] for run in json.load(LOCAL.open(url + "api/runs"))["runs"]]
                   == ["room"])
        demo.send_signal(signal.SIGINT)
        self.assertEqual(demo.wait(PATIENCE_SECONDS), 0)
        self.assertEqual(demo.err.read_text(), "")
        self.assertEqual(list(self.temporary.iterdir()), [])
        self.assertRaises(OSError, LOCAL.open, url)

    def test_its_records_stay_in_a_logdir_and_its_daemon_ends_when_it_is_killed(self):
        demo, _ = self.start_demo("--logdir", "kept")
        demo.kill()
        wait_until(lambda: not list(self.temporary.glob("*/state/*.inflight")))
        self.assertEqual(self.cat("kept", "--kind", "assert")[0]["step"], 2)

    def test_it_ends_when_its_output_is_closed(self):
        demo = self.start("demo", program=self.program, env=self.env, stdout=subprocess.PIPE)
        next(line for line in demo.stdout if b"room is at" in line)
        demo.stdout.close()
        self.assertEqual(demo.wait(PATIENCE_SECONDS), 0)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_it_says_why_the_daemon_did_not_start(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            done = self.call("demo", "--listen", f"127.0.0.1:{taken.getsockname()[1]}",
                             program=self.program, env=self.env, status=1)
        self.assertIn("Address already in use", done.stderr)
        self.assertIn("loopback", self.call("demo", "--listen", ":80", status=2).stderr)
