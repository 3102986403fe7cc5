"""graphtap cat and tail, and the library's example."""

import os
import re
import resource
import subprocess
import time

from harness import GRAPHTAP, PATIENCE_SECONDS, Case, json_lines, wait_until
from records import scalar, scalars, text

FILE = "logs/run/events.out.tfevents.1"


class TailTest(Case):
    def steps(self, *args):
        lines = self.call(*args).stdout.splitlines()
        return [int(re.search(r" (\d+)  \w+  ", line)[1]) for line in lines]

    def test_cat_warns_of_damage_and_goes_on(self):
        self.write(FILE, scalars([1]) + b"not a record at all" + scalars([2]))
        done = self.call("cat", "logs")
        self.assertEqual(len(done.stdout.splitlines()), 2)
        self.assertIn(f"s.1: skipped 19 damaged bytes at offset {len(scalar(1))}", done.stderr)

    def test_json_is_strict_and_loses_no_byte(self):
        self.write(FILE, scalar(1, value=float("nan")) + scalar(2, value=0.1)
                   + text(3, "t", b"a\xff"))
        rows = self.cat()
        self.assertEqual([row.get("value") for row in rows], ["nan", 0.1, None])
        self.assertEqual(rows[2], {
            "run": "run", "file": "run/events.out.tfevents.1", "offset": 2 * len(scalar(1)),
            "wall_time": 1e9 + 3, "step": 3, "kind": "text", "tag": "t", "text": "a\ufffd",
            "text_base64": "Yf8="})

    def test_filters_and_merging(self):
        now = time.time()
        self.write("logs/a/tfevents", scalar(1, wall_time=now - 9000)
                   + scalar(3, wall_time=now - 5))
        self.write("logs/b/tfevents", scalar(2, "y", wall_time=now - 60))
        self.assertEqual(self.steps("cat", "logs"), [1, 3, 2])
        self.assertEqual(self.steps("cat", "logs", "--merge"), [1, 2, 3])
        self.assertEqual(self.steps("cat", "logs", "--since", "1h", "--tag", "x"), [3])
        self.assertEqual(self.steps("cat", "logs", "--step", ":2", "--run", "[a]"), [1])
        an_hour_ago = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(now - 4500))
        self.assertEqual(self.steps("cat", "logs", "--until", an_hour_ago), [1])
        self.assertEqual(self.steps("tail", "logs", "-n", 2), [2, 3])

    def test_a_terminal_gets_columns_colour_and_no_control_characters(self):
        self.write(FILE, scalar(1, "loss") + text(1000, "t", b"a\x1b[2J\nb"))
        shown = self.in_terminal("tail", "logs")
        self.assertIn("\x1b[36mscalar\x1b[0m", shown)
        self.assertEqual(re.sub(r"\x1b\[[\d;]*m", "", shown).splitlines(), [
            "2001-09-09 01:46:41.000  run     1  scalar  loss          1",
            "2001-09-09 02:03:20.000  run  1000  text    t             a\\x1b[2J",
            " " * 58 + "b"])

    def test_a_cursor_resumes_after_kill_9(self):
        self.write(FILE, scalars(range(20)))
        follower = self.start("tail", "logs", "-f", "-n", 1, "--cursor", "c", "--format", "jsonl")
        saved = wait_until(lambda: (self.dir / "c").exists() and (self.dir / "c").read_bytes())
        self.write(FILE, scalars([20]), "ab")
        wait_until(lambda: (self.dir / "c").read_bytes() != saved)
        follower.kill()
        self.assertEqual([row["step"] for row in json_lines(follower.out)], [19, 20])
        self.write(FILE, scalars(range(21, 40)), "ab")
        self.assertEqual(self.steps("tail", "logs", "--cursor", "c"), list(range(21, 40)))
        self.assertEqual(self.steps("tail", "logs", "--cursor", "c"), [])
        self.assertIn("not a cursor", self.call("tail", "logs", "--cursor", FILE, status=1).stderr)

    def test_follows_2000_runs_with_few_descriptors(self):
        for run in range(2000):
            self.write(f"logs/{run}/tfevents", scalar(1))
        for step, flags in [(2, []), (3, ["--poll"])]:
            follower = self.start(
                "tail", "logs", "-f", "--from-start", "--format", "jsonl", *flags,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
            wait_until(lambda: len(json_lines(follower.out)) == 1998 + step)
            self.write("logs/1234/tfevents", scalar(step), "ab")
            wait_until(lambda: json_lines(follower.out)[-1]["step"] == step)
            self.stop(follower)
            self.assertEqual(follower.err.read_text(), "")

    def test_a_closed_pipe_ends_quietly(self):
        self.write(FILE, scalar(1) * 20000)
        for command in (["cat"], ["export"], ["tail", "-f"]):
            process = self.start(*command, "logs", stdout=subprocess.PIPE)
            process.stdout.read(1)
            process.stdout.close()
            self.assertEqual((process.wait(PATIENCE_SECONDS), process.err.read_text()), (0, ""))

    def test_a_wrong_or_unreadable_path_does_not_look_empty(self):
        self.write("empty/notes.txt", "")
        self.write(FILE, scalar(1))
        os.symlink("nowhere", self.dir / "logs/run/events.out.tfevents.2")
        for command in ("cat", "tail", "ls", "export", "verify"):
            with self.subTest(command):
                self.assertRegex(self.call(command, "typo", status=1).stderr, "NOT_FOUND: .*typo")
                self.assertIn('"tfevents"', self.call(command, "empty", status=1).stderr)
                done = self.call(command, "logs", status=1)
                self.assertIn("tfevents.2", done.stdout + done.stderr)

    def test_the_library_example_follows(self):
        self.write(FILE, scalar(1))
        example = self.start("logs", "c", program=GRAPHTAP.with_name("example_follow"))
        self.write(FILE, scalar(2), "ab")
        wait_until(lambda: example.out.read_text() == "run x 1 1\nrun x 2 2\n")
