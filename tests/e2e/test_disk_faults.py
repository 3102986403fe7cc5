"""A daemon whose file system is frozen or full, or whose files other programs take away."""

import gzip
import itertools
import os
import random
import shutil
import unittest
from collections import Counter

from disks import Disk, can_mount
from harness import PATIENCE_SECONDS, counter_graph, job, wait_until
from service import ONE, Load, ServiceCase, floats, node, placeholder, saved_model, signature

CAN_MOUNT = can_mount()

# It says nothing, so each request is one record.
SILENT = saved_model(placeholder("x") + node("y", "Identity", "x"),
                     signature("serving_default", {"x": floats("x")}, {"y": floats("y")}))


class DiskCase(ServiceCase):
    def setUp(self):
        super().setUp()
        self.disk = Disk(self) if CAN_MOUNT else None
        self.logs = self.dir / "disk/logs"
        self.publish("m/1", SILENT)
        self.ids = (f"r{number}" for number in itertools.count())
        self.acknowledged = set()

    def begin(self, *sections):
        self.write("c.toml", "\n".join(['logdir = "disk/logs"', 'listen = "127.0.0.1:0"', *sections,
                                        job("m", "m", "serve = true")]))
        self.launch()

    def ask(self, count):
        ids = set(itertools.islice(self.ids, count))
        for request_id in ids:
            self.assertEqual(self.predict(ONE, request_id).status, 200)
        self.acknowledged |= ids
        return ids

    def kill(self):
        self.daemon.kill()
        self.daemon.wait()

    def await_health(self):
        wait_until(lambda: (self.logs / ".state/c.sock").exists()
                   and self.jobs()["m"]["trouble"] is None)

    def rows(self, path):
        return self.cat(path) if any(path.rglob("*tfevents*")) else []

    def recorded(self, path):
        return [row["request_id"] for row in self.rows(path) if row["kind"] == "request"]


class DiskFaultTest(DiskCase):
    def test_after_rm_rf_the_records_the_socket_and_the_crash_table_come_back(self):
        self.begin()
        self.ask(3)
        shutil.rmtree(self.logs)
        self.assertEqual(self.ask(5), set(self.recorded(self.logs)))
        wait_until(lambda: (self.logs / ".state/c.inflight").exists())
        self.await_health()
        self.assertIn("which had steps 0 to 2",
                      self.cat(self.logs, "--tag", "segment_removed")[0]["text"])
        self.stop(self.daemon)

    def test_cutting_every_file_short_does_not_kill_it(self):
        self.begin()
        self.ask(1)
        for path in self.logs.rglob("*"):
            if path.is_file():
                os.truncate(path, 0)
        self.assertEqual(self.ask(5), set(self.recorded(self.logs)))
        wait_until(lambda: (self.logs / ".state/c.inflight").stat().st_size)
        self.stop(self.daemon)

    @unittest.skipUnless(CAN_MOUNT, "SKIPPED: it takes root and a loop device")
    def test_requests_steps_and_the_status_go_on_while_the_disk_is_frozen(self):
        self.write("count.pbtxt", counter_graph())
        self.begin('stuck_after = "500ms"',
                   job("count", "count.pbtxt", 'init = "init"', 'target = "say"', 'every = "5ms"',
                       "checkpoint_steps = 2"))
        self.ask(1)
        with self.disk.frozen():
            self.ask(20)
            goal = self.jobs()["count"]["steps"] + 300
            wait_until(lambda: self.jobs()["count"]["steps"] > goal)
            self.assertEqual(self.curl("/healthz").status, 200)
            self.assertEqual(self.jobs()["m"]["trouble"], "it cannot write its records")
        self.stop(self.daemon)
        self.assertEqual(set(self.recorded(self.logs)), self.acknowledged)
        steps = len(self.cat(self.logs, "--kind", "print"))
        self.assertIn(f'"step-{steps}"',
                      (self.logs / ".state/checkpoints/count/checkpoint").read_text())

    @unittest.skipUnless(CAN_MOUNT, "SKIPPED: it takes root and a loop device")
    def test_the_next_start_counts_what_a_full_disk_cost_even_after_a_reboot(self):
        self.begin()
        with self.disk.full():
            self.ask(200)
            self.daemon.terminate()
            self.assertEqual(self.daemon.wait(PATIENCE_SECONDS), 1)
        # Under another path it finds no shared memory, and has only the file.
        self.logs = self.logs.rename(self.dir / "disk/moved")
        self.write("c.toml", (self.dir / "c.toml").read_text().replace("disk/logs", "disk/moved"))
        self.stop(self.launch())
        [loss] = self.cat(self.logs, "--tag", "dropped")
        self.assertGreater(loss["dropped"], 100)
        # The last profile and the record of the stop are lost too.
        self.assertEqual(loss["dropped"] + len(self.recorded(self.logs)), 200 + 2)
        self.assertNotIn("unclean", self.log())


class DiskOrdealTest(DiskCase):
    """GRAPHTAP_FAULTS and GRAPHTAP_SEED make it longer, or another."""

    def launch(self):
        self.launches += 1
        return super().launch()

    def live_segment(self):
        return max((self.logs / "m").glob("events*.graphtap"))

    def new_place_in_attic(self):
        """What a fault takes out of the log goes there, so that it is still accounted for."""
        place = self.dir / "disk/attic" / next(self.ids)
        place.mkdir(parents=True)
        return place

    def under_load(self, fault, kills=False):
        with Load(self, threads=2) as load:
            wait_until(lambda: len(load.replies) > 5)
            fault()
            enough = 0 if kills else len(load.replies) + 5
            wait_until(lambda: len(load.replies) > enough)
        self.assertEqual({reply.status for reply in load.replies}, {200})
        self.assertTrue(kills or not load.errors, load.errors)
        self.acknowledged |= {reply.headers["X-Request-Id"] for reply in load.replies}
        self.unanswered += len(load.errors)

    def rsync(self):
        def replace():
            live = self.live_segment()
            os.replace(shutil.copy(live, self.dir / "disk/copy"), live)
        self.under_load(replace)

    def logrotate(self):
        live = self.live_segment()
        rotated = live.with_name(live.name + ".1")
        self.under_load(lambda: (live.rename(rotated), live.touch()))
        rotated.with_name(rotated.name + ".gz").write_bytes(gzip.compress(rotated.read_bytes()))
        rotated.unlink()

    def copytruncate(self):
        live = self.live_segment()
        shutil.copy(live, self.new_place_in_attic())
        os.truncate(live, self.random.randrange(12))

    def move_away(self):
        path = self.random.choice([self.live_segment(), self.logs / "m", self.logs])
        moved = self.new_place_in_attic() / path.name
        self.under_load(lambda: path.rename(moved))
        shutil.rmtree(moved / ".state", ignore_errors=True)  # A few of these would fill the disk.

    def rm_rf(self):
        path = self.random.choice([self.logs / "m", self.logs])
        shutil.copytree(self.logs / "m", self.new_place_in_attic() / "m")
        shutil.rmtree(path)

    def kill_under_load(self):
        self.under_load(self.kill, kills=True)
        self.launch()

    def fill(self):
        ends = self.random.choice(["recovers", "is killed", "is killed twice"])
        with self.disk.full():
            self.ask(self.random.randrange(50, 150))
            if ends == "is killed twice":
                self.kill()
                self.launch()
                self.ask(10)
            if ends != "recovers":
                self.kill()
        if ends != "recovers":
            self.launch()

    def freeze(self):
        is_killed = self.random.random() < 0.5
        with self.disk.frozen():
            self.ask(self.random.randrange(5, 50))
            if is_killed:
                self.daemon.kill()  # It cannot die before the thaw.
        if is_killed:
            self.daemon.wait()
            self.launch()

    def test_what_was_acknowledged_is_recorded_once_or_counted_as_lost(self):
        self.random = random.Random(int(os.environ.get("GRAPHTAP_SEED", 19)))
        self.unanswered = self.launches = 0
        kinds = [self.rsync, self.logrotate, self.copytruncate, self.move_away, self.rm_rf,
                 self.kill_under_load, *([self.fill, self.freeze] * 2 if CAN_MOUNT else [])]
        count = int(os.environ.get("GRAPHTAP_FAULTS", 40))
        faults = (kinds * count)[:count]
        self.random.shuffle(faults)
        self.begin()
        self.ask(1)
        for fault in faults:
            fault()
            after = self.ask(3)
            self.await_health()
            wait_until(lambda: after <= set(self.recorded(self.logs)))
            # The count of a loss, or the note of a removal, may still be on its way.
            self.ask(1)
            self.await_health()
        self.stop(self.daemon)

        rows = self.rows(self.dir / "disk")
        times = Counter(row["request_id"] for row in rows if row["kind"] == "request")
        self.assertEqual([request_id for request_id in times if times[request_id] > 1], [])
        missing = len(self.acknowledged - set(times))
        counted = sum(row.get("dropped", 0) for row in rows)
        # A daemon records its start and the model's load, and a full disk costs it those too.
        changes = Counter(row["tag"] for row in self.cat(self.dir / "disk", "--kind", "change"))
        counted -= 2 * self.launches - changes["start"] - changes["load"]
        if "GRAPHTAP_FAULTS" in os.environ:
            print(f"{len(self.acknowledged)} acknowledged, {missing} missing, {counted} counted")
        self.assertEqual(missing > 0, CAN_MOUNT)
        # A request that a kill left unanswered may be counted too.
        self.assertTrue(missing <= counted <= missing + self.unanswered, (missing, counted))
