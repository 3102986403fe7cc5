"""Archives, retention and the rate limit, through the programs."""

import json
import subprocess

from harness import PATIENCE_SECONDS, Case, counter_graph, job, json_lines, wait_until
from records import scalar

COUNT = ['init = "init"', 'target = "say"', 'every = "0s"']


class RetentionTest(Case):
    def setUp(self):
        super().setUp()
        self.write("m.pbtxt", counter_graph())

    def segments(self):
        return {path: path.read_bytes() for path in self.dir.glob("logs/a/*tfevents*")}

    def test_archive_and_unarchive_change_nothing_that_a_command_shows(self):
        self.start_daemon("[rotation]", 'max_bytes = "4KiB"',
                          job("a", "m.pbtxt", *COUNT, "steps = 100", 'fetch = "count"')).wait()
        theirs = self.write("logs/b/events.out.tfevents.1.host", scalar(1))

        def shown():
            commands = [["cat"], ["tail", "-n", 50], ["export"], ["verify", "--format", "json"]]
            return [(done.stdout, done.stderr)
                    for done in (self.call(*command, "logs") for command in commands)]

        segments, before = self.segments(), shown()
        self.assertIn("archived 0 ", self.call("archive", "logs", "--older-than", "1h").stdout)
        self.assertIn(f"archived {len(segments)} ", self.call("archive", "logs").stdout)
        self.assertEqual((self.segments(), theirs.exists()), ({}, True))
        self.assertEqual(shown(), before)
        files = json.loads(self.call("ls", "logs", "--format", "json").stdout)["runs"][0]["files"]
        for file in files:
            self.assertTrue(file["archived"])
            archive = self.dir / "logs" / file["archive_path"]
            plain = subprocess.check_output(["zstd", "-dc", archive])
            self.assertEqual(plain, segments[self.dir / "logs" / file["path"]])

        self.call("unarchive", "logs/a", "-o", "copy")
        self.assertEqual(sorted(path.read_bytes() for path in self.dir.glob("copy/*")),
                         sorted(segments.values()))
        self.assertIn("unarchived 1 ", self.call("unarchive", archive).stdout)
        self.call("unarchive", "logs")
        self.assertEqual(self.segments(), segments)

    def test_a_follower_reads_on_while_the_daemon_archives(self):
        follower = self.start("tail", "logs", "-f", "--from-start", "--format", "jsonl")
        daemon = self.start_daemon("[rotation]", 'max_bytes = "2KiB"',
                                   "[retention]", 'archive_after = "0s"',
                                   job("a", "m.pbtxt", *COUNT[:2], 'every = "1ms"'))
        wait_until(lambda: len(list(self.dir.glob("logs/a/*.zst"))) > 30)
        self.stop(daemon)
        rows = self.cat()
        self.assertEqual([row["step"] for row in rows], list(range(len(rows))))
        wait_until(lambda: len(json_lines(follower.out)) >= len(rows))
        self.assertEqual(json_lines(follower.out), rows)
        self.assertNotIn("tfevents.", follower.err.read_text())

    def test_the_daemon_keeps_to_its_cap_and_a_cursor_tells_of_the_gap(self):
        config = ["[retention]", 'max_bytes = "100KB"']
        self.start_daemon(*config, job("a", "m.pbtxt", *COUNT, "steps = 10")).wait()
        self.call("tail", "logs", "--cursor", "c")
        daemon = self.start_daemon(*config, job("a", "m.pbtxt", *COUNT, "steps = 5000"))
        self.assertEqual(daemon.wait(PATIENCE_SECONDS), 0)
        self.assertIn("retention: deleted", daemon.err.read_text())
        self.assertLess(sum(path.stat().st_size for path in self.dir.glob("logs/a/*")), 110_000)
        done = self.call("tail", "logs", "--cursor", "c")
        self.assertIn("segment(s) before it are missing", done.stderr)
        self.assertRegex(done.stdout, " 5000\n.* stopped\n$")

    def test_every_print_of_a_flood_is_recorded_or_counted(self):
        daemon = self.start_daemon("max_prints_per_second = 10",
                                   job("a", "m.pbtxt", *COUNT, "steps = 50000"))
        self.assertEqual(daemon.wait(PATIENCE_SECONDS), 0)
        self.assertIn("node 'say' is over max_prints_per_second", daemon.err.read_text())
        rows = self.cat()
        self.assertLess(len(rows), 5000)
        self.assertEqual(sum(row.get("dropped", 1) for row in rows), 50000)
