"""graphtapd, as a process."""

import os
import random
import resource
import subprocess

import records
from harness import (DAEMON, PATIENCE_SECONDS, ROOT, THERMOSTAT, Case, counter_graph, job,
                     json_lines, wait_until)

ROOM = ['every = "0s"', 'init = "init"', 'target = "step"', 'fetch = "temperature"']
COUNT = ['init = "init"', 'target = "say"']
KILLS = int(os.environ.get("GRAPHTAP_KILLS", 30))


class DaemonTest(Case):
    def test_the_shipped_configs_are_sound(self):
        configs = list((ROOT / "conf").glob("*.toml"))
        self.assertTrue(configs)
        for config in configs:
            self.assertIn("ready", self.call("--config", config, "--check", program=DAEMON).stdout)

    def test_a_failed_assertion_fails_one_step_of_one_job(self):
        daemon = self.start_daemon(job("on", THERMOSTAT, *ROOM, "steps = 20"),
                                   job("off", THERMOSTAT, *ROOM, "steps = 20", 'on_error = "stop"'))
        self.assertEqual(daemon.wait(PATIENCE_SECONDS), 0)

        def steps(run, kind):
            return [row["step"] for row in self.cat("logs", "--run", run, "--kind", kind)]

        self.assertEqual(steps("on", "assert"), [2, 15])
        self.assertEqual(steps("on", "print"), list(range(20)))
        self.assertEqual(steps("on", "scalar"), [s for s in range(20) if s not in (2, 15)])
        self.assertEqual(steps("off", "print"), [0, 1, 2])
        self.assertIn("job on: step 2 failed: INVALID_ARGUMENT: assertion", daemon.err.read_text())

    def test_sigterm_finishes_the_step_and_flushes(self):
        self.write("m.pbtxt", counter_graph())
        daemon = self.start_daemon('durability = "buffered"',
                                   job("a", "m.pbtxt", *COUNT, 'every = "1ms"', 'fetch = "count"'),
                                   job("idle", "m.pbtxt", *COUNT, 'every = "1h"'))
        wait_until(lambda: len(self.cat()) > 5)
        self.stop(daemon)
        rows = self.cat("logs/a")
        self.assertEqual([row["kind"] for row in rows], ["print", "scalar"] * (len(rows) // 2))
        self.assertIn(f"job a: ended after {len(rows) // 2} step(s)", daemon.err.read_text())
        for segment in self.dir.glob("logs/*/*tfevents*"):
            self.assertIn(b"brain.Event:2", records.payloads(segment.read_bytes())[0])

    def test_a_second_daemon_names_the_holder_and_touches_nothing(self):
        held = job("held", THERMOSTAT, 'every = "1h"', *ROOM[1:])
        first = self.start_daemon(held)
        wait_until(self.cat)
        before = sorted(self.dir.glob("logs/**/*"))
        second = self.start_daemon(job("free", THERMOSTAT, *ROOM), held)
        self.assertEqual(second.wait(PATIENCE_SECONDS), 1)
        self.assertIn(f"graphtapd (pid {first.pid} on ", second.err.read_text())
        self.assertEqual(sorted(self.dir.glob("logs/**/*")), before)

    def test_a_bad_config_or_model_stops_it_before_anything_starts(self):
        self.write("m.pbtxt", counter_graph("file:///elsewhere.txt"))
        for bad, error in [
            (job("b", THERMOSTAT, "evry = 1"), "c.toml:13: job.evry: unknown key"),
            (job("b", THERMOSTAT, 'fetch = "tock"'), "c.toml:10: job 'b': fetch: the graph has no"),
            (job("b", "m.pbtxt", *COUNT), "writable_directories"),
        ]:
            with self.subTest(error):
                daemon = self.start_daemon(job("a", THERMOSTAT, *ROOM), bad)
                self.assertEqual(daemon.wait(PATIENCE_SECONDS), 1)
                self.assertIn(error, daemon.err.read_text())
                self.assertFalse((self.dir / "logs").exists())

    def test_every_acknowledged_record_survives_kill_9(self):
        # The graph also appends each count to a file. Step N appends only once step N - 1 has been
        # acknowledged, so all but the last line there must be in the log.
        self.write("m.pbtxt", counter_graph("file://said.txt"))
        config = ['writable_directories = ["."]', 'write_timeout = "1h"', "[rotation]",
                  'max_bytes = "16KiB"', job("a", "m.pbtxt", *COUNT, 'every = "0s"')]
        follower = self.start("tail", "logs", "-f", "--from-start", "--format", "jsonl")
        sizes = random.Random(1)
        acknowledged = []
        for _ in range(KILLS):
            said = self.write("said.txt", "")
            daemon = self.start_daemon(*config)
            enough = sizes.randint(4, 1500)
            wait_until(lambda: said.stat().st_size >= enough)
            daemon.kill()
            daemon.wait()
            acknowledged.append(len(said.read_text().split()) - 1)

        rows = self.cat()
        prints = [row for row in rows if row["tag"] != "unclean_exit"]
        self.assertEqual([row["step"] for row in prints], list(range(len(prints))))
        self.assertEqual([row["sequence"] for row in rows], list(range(1, len(rows) + 1)))
        counts = [int(row["text"]) for row in prints]
        recorded = [count for count, after in zip(counts, counts[1:] + [1]) if after == 1]
        self.assertEqual((len(recorded), sum(recorded)), (KILLS, len(prints)))
        self.assertTrue(all(map(int.__ge__, recorded, acknowledged)), (recorded, acknowledged))
        self.assertIn("no damage", self.call("verify", "logs").stdout)
        wait_until(lambda: len(json_lines(follower.out)) >= len(rows))
        self.assertEqual(json_lines(follower.out), rows)
        self.assertNotIn("tfevents.", follower.err.read_text())

    def test_a_log_that_nobody_reads_does_not_stop_the_model(self):
        self.write("c.toml", 'logdir = "logs"\n' + job("a", THERMOSTAT, *ROOM, "steps = 100"))
        unread, full = os.pipe2(os.O_NONBLOCK)
        self.addCleanup(lambda: (os.close(unread), os.close(full)))
        os.write(full, bytes(1 << 20))
        os.set_blocking(full, True)
        self.start("--config", "c.toml", program=DAEMON, stderr=full)
        wait_until(lambda: list(self.dir.glob("logs/a/*tfevents*")))
        wait_until(lambda: len(self.cat("logs", "--kind", "print")) == 100)

    def test_it_gets_past_a_file_size_limit_by_itself(self):
        self.write("m.pbtxt", counter_graph())
        daemon = self.start_daemon(
            job("a", "m.pbtxt", *COUNT, 'every = "0s"', "steps = 1000"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)),
            stdin=subprocess.DEVNULL)
        self.assertEqual(daemon.wait(PATIENCE_SECONDS), 0)
        self.assertIn("File too large", daemon.err.read_text())
        self.assertIn("recording works again", daemon.err.read_text())
        self.assertEqual([row["step"] for row in self.cat()], list(range(1000)))
        self.assertIn("no damage", self.call("verify", "logs").stdout)
