"""A daemon on a real file system that has no room, in a mount namespace of its own."""

import subprocess
import unittest
from pathlib import Path

from harness import DAEMON, counter_graph, job, wait_until
from service import ONE, ServiceCase, line_model

UNSHARE = ["unshare", "--map-root-user", "--mount"]
CAN_MOUNT = subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "none", "/mnt"],
                           capture_output=True).returncode == 0

# One inode is the root's, and the others go to the ballast.
ON_A_FULL_DISK = """
    mount -t tmpfs -o size=16m,nr_inodes=33 none disk && cd disk && touch $(seq 32) && cd .. &&
    exec "$0" --config c.toml"""


@unittest.skipUnless(CAN_MOUNT, "no mount namespace is to be had")
class FullDiskTest(ServiceCase):
    def start_on_a_full_disk(self, *lines):
        (self.dir / "disk").mkdir()
        self.write("c.toml", "\n".join(['listen = "127.0.0.1:0"', *lines]))
        self.launch(*UNSHARE[1:], "sh", "-c", ON_A_FULL_DISK, DAEMON, program=UNSHARE[0])
        self.disk = Path(f"/proc/{self.daemon.pid}/cwd/disk")

    def make_room(self):
        for number in range(1, 33):
            (self.disk / str(number)).unlink()

    def test_it_starts_with_no_room_for_a_directory_and_catches_up(self):
        self.publish("m/1", line_model())
        self.start_on_a_full_disk('logdir = "disk/logs"', job("m", "m", "serve = true"))
        self.assertEqual(self.predict(ONE, "early").body, {"predictions": [2.5]})
        self.make_room()
        wait_until(lambda: "made the admin socket" in self.log() and "works again" in self.log())
        self.call("status", "--check", "--socket", self.disk / "logs/.state/c.sock")
        rows = self.cat(self.disk / "logs", "--request", "early")
        self.assertEqual([row["kind"] for row in rows], ["print", "request"])
        self.stop(self.daemon)

    def test_a_checkpoint_that_fails_is_trouble_until_it_is_written(self):
        self.write("count.pbtxt", counter_graph())
        self.start_on_a_full_disk(
            'logdir = "logs"', 'state_directory = "disk"', 'admin_socket = "admin.sock"',
            job("a", "count.pbtxt", 'init = "init"', 'target = "say"', 'every = "1h"',
                'checkpoint_every = "50ms"'))
        wait_until(lambda: self.jobs()["a"]["trouble"])
        self.assertIn("it cannot write its checkpoint",
                      self.admin("status", "--check", status=1).stderr)
        self.make_room()
        wait_until(lambda: not self.jobs()["a"]["trouble"])
        self.assertIn("step-1", (self.disk / "checkpoints/a/checkpoint").read_text())
