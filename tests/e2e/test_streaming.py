"""Jobs that stream data files through a graph."""

import os
import shutil
import signal
import struct

import records
from harness import DAEMON, PATIENCE_SECONDS, ROOT, Case, constant, job, wait_until
from service import node, placeholder, queue

SUM = (constant("zero", "DT_FLOAT", "") + constant("axis", "DT_INT32", "")
       + node("v", "VariableV2", dtype="type: DT_FLOAT", shape="shape {}")
       + node("init", "Assign", "v", "zero") + node("sum", "Sum", "batch", "axis")
       + node("total", "AssignAdd", "v", "sum")
       + node("text", "StringFormat", "batch", summarize="i: -1") + node("say", "PrintV2", "text"))
FED = placeholder("x", dims=[-1]) + node("batch", "Identity", "x") + SUM
QUEUED = (placeholder("x", dims=[-1]) + queue("in", 1, "x") + node("batch", "Identity", "in_take")
          + SUM + queue("out", 1, "sum"))
STEP = ['init = "init"', 'target = "say"', 'fetch = "total"']


def numbers_csv(numbers):
    return "n\n" + "".join(f"{number}\n" for number in numbers)


def npy(numbers):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({len(numbers)},), }}\n".encode()
    return (b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header
            + struct.pack(f"<{len(numbers)}f", *numbers))


class StreamingTest(Case):
    def begin(self, *infeed, step=STEP, graph=FED, feed="n"):
        self.write("m.pbtxt", graph)
        self.write(
            "c.toml",
            'logdir = "logs"\n' + job("a", "m.pbtxt", *step, "[job.infeed]", "batch_size = 2",
                                      f'feeds = {{ x = "{feed}" }}', *infeed))
        return self.start("--config", "c.toml", program=DAEMON)

    def finish(self, daemon, status=0):
        self.assertEqual(daemon.wait(PATIENCE_SECONDS), status, daemon.err.read_text())
        return daemon.err.read_text()

    def batches(self):
        if not list(self.dir.glob("logs/a/*tfevents*")):
            return []
        return [row["text"] for row in self.cat("logs", "--kind", "print")]

    def values(self, tag):
        return [row["value"] for row in self.cat("logs", "--tag", tag)]

    def test_every_format_gives_the_same_batches(self):
        self.write("d/1.csv", numbers_csv([1, 2, 3]))
        self.write("d/2.CSV", "Exported today;\r\n\r\nother;N\r\na;4,0\r\n;\r\nb;5")
        self.write("examples", b"".join(records.example(n=[n]) for n in range(1, 6)))
        self.write("n.npy", npy(range(1, 6)))
        for source in ['files = "d/*"', 'files = "examples"', 'arrays = { n = "n.npy" }']:
            with self.subTest(source):
                self.finish(self.begin(source, "epochs = 2"))
                self.assertEqual(self.batches(), ["[1 2]", "[3 4]", "[5]"] * 2)
                self.assertEqual(self.values("total"), [3, 10, 15, 18, 25, 30])
                shutil.rmtree(self.dir / "logs")

    def test_it_follows_a_file_that_grows_and_then_its_successor(self):
        data = b"".join(records.example(n=[n]) for n in range(1, 6))
        daemon = self.begin('files = "d/*"', "follow = true")
        self.write("d/0", data[:len(data) * 7 // 10])
        wait_until(lambda: self.batches() == ["[1 2]"])
        self.write("d/0", data[len(data) * 7 // 10:], "ab")
        self.write("d/1.csv", "n\n6\n7\n8")
        wait_until(lambda: len(self.batches()) == 3)
        self.write("d/1.csv", "0\n", "ab")
        wait_until(lambda: len(self.batches()) == 4)
        self.stop(daemon)
        self.assertEqual(self.batches(), ["[1 2]", "[3 4]", "[5 6]", "[7 80]"])

    def test_it_follows_every_file_once_whatever_its_name_and_across_a_restart(self):
        def expect(*batches):
            wait_until(lambda: len(self.batches()) >= len(batches))
            self.assertEqual(self.batches(), list(batches))

        follow = ['files = "d/*.csv"', "follow = true"]
        daemon = self.begin(*follow)
        self.write("d/part-9.csv", numbers_csv([1, 2]))
        expect("[1 2]")
        self.write("d/part-10.csv", numbers_csv([3, 4]))
        expect("[1 2]", "[3 4]")
        self.write("d/late.csv", "n\n5\n6\n7")
        expect("[1 2]", "[3 4]", "[5 6]")
        self.stop(daemon)
        self.write("d/part-9.csv", "8\n", "ab")
        self.write("d/a.csv", numbers_csv([9, 10]))
        daemon = self.begin(*follow)
        expect("[1 2]", "[3 4]", "[5 6]", "[9 10]", "[7 8]")

        # That last row had no line break, and has turned out not to be whole.
        self.write("d/late.csv", "0\n", "ab")
        self.assertIn("late.csv:4: this row has grown", self.finish(daemon, 1))
        self.assertEqual(self.values("total")[-1], sum(range(1, 11)))

    def test_a_followed_file_that_is_renamed_or_out_of_reach_is_not_read_again(self):
        def add(name, number):
            """Once its rows have come, a whole scan has seen all that happened before."""
            self.write(name, numbers_csv([number, number]))
            wait_until(lambda: f"[{number} {number}]" in self.batches())

        follow = ['files = ["d/*.csv", "e/*.csv"]', "follow = true"]
        daemon = self.begin(*follow)
        add("d/a.csv", 1)
        (self.dir / "d/a.csv").rename(self.dir / "d/a-1.csv")
        add("d/a.csv", 2)
        (self.dir / "d").rename(self.dir / "away")
        add("e/b.csv", 3)
        (self.dir / "away").rename(self.dir / "d")
        add("e/c.csv", 4)
        self.stop(daemon)
        (self.dir / "d/a-1.csv").rename(self.dir / "d/a-2.csv")
        (self.dir / "d/a.csv").rename(self.dir / "d/a-1.csv")
        self.begin(*follow)
        add("e/d.csv", 5)
        self.assertEqual(self.batches(), [f"[{n} {n}]" for n in range(1, 6)])

    def test_a_followed_file_is_read_to_its_end_after_logrotate(self):
        live = self.write("d/live.csv", numbers_csv([0, 0]))
        daemon = self.begin('files = "d/*.csv"', "follow = true")
        expected = ["[0 0]"]
        for turn, rotate in enumerate([os.rename, shutil.copy, lambda old, new: os.remove(old)], 1):
            wait_until(lambda: len(self.batches()) == len(expected))
            daemon.send_signal(signal.SIGSTOP)
            if turn < 3:
                self.write(live, f"-{turn}\n-{turn}\n", "ab")
                expected.append(f"[-{turn} -{turn}]")
            rotate(live, f"{live}.{turn}")
            self.write(live, numbers_csv([turn, turn]))
            expected.append(f"[{turn} {turn}]")
            daemon.send_signal(signal.SIGCONT)
        wait_until(lambda: len(self.batches()) >= len(expected))
        self.assertCountEqual(self.batches(), expected)

    def test_it_waits_for_a_followed_array_that_is_still_being_copied(self):
        cut = self.write("d/1.npy", npy([1, 2])[:-3])
        os.utime(cut, (2**32, 2**32))  # So that it counts as fresh however slowly this runs.
        self.write("d/2.npy", npy([3, 4]))
        self.begin('files = "d/*"', "follow = true", feed="value")
        wait_until(self.batches)
        self.write("d/1.npy", npy([1, 2])[-3:], "ab")
        wait_until(lambda: self.batches() == ["[3 4]", "[1 2]"])

    def test_bad_rows_are_recorded_and_then_skipped_or_fatal(self):
        self.write("d.csv", 'n,note\n1,"two\nlines"\nten,x\n2,x\n3\n,x\n4,x\n')
        self.finish(self.begin('files = "d.csv"', 'bad_rows = "skip"', "epochs = 2"))
        self.assertEqual(self.batches(), ["[1 2]", "[4]"] * 2)
        self.assertEqual(
            [row["text"].split("/")[-1] for row in self.cat("logs", "--tag", "bad_row")], [
                "d.csv:4: 'n' is \"ten\", which is not a number",
                "d.csv:6: it has 1 cell(s), and the header has 2",
                "d.csv:7: 'n' is missing, and has no default"
            ])
        shutil.rmtree(self.dir / "logs")
        self.assertRegex(self.finish(self.begin('files = "d.csv"'), 1),
                         r"job a: infeed: .*d.csv:4: 'n'")
        self.assertEqual([row["tag"] for row in self.cat()], ["bad_row", "error"])

    def test_a_restart_goes_on_from_the_checkpoint_even_after_kill_9(self):
        self.write("d.csv", numbers_csv(range(1, 601)))
        step = [*STEP, 'every = "2ms"', "checkpoint_steps = 7"]
        for end, enough in [("terminate", 20), ("kill", 60), ("kill", 110)]:
            daemon = self.begin('files = "d.csv"', step=step)
            wait_until(lambda: len(self.batches()) >= enough)
            getattr(daemon, end)()
            daemon.wait()
            if end == "terminate":
                stopped = len(self.batches())
        self.assertIn("from its checkpoint", self.finish(self.begin('files = "d.csv"', step=step)))
        # Each row counts once, though a kill makes the steps since the checkpoint run again.
        self.assertEqual(self.values("total")[-1], sum(range(1, 601)))
        self.assertEqual(self.batches()[:stopped + 1],
                         [f"[{2 * n + 1} {2 * n + 2}]" for n in range(stopped + 1)])
        self.assertIn("ended after 0 step(s)", self.finish(self.begin('files = "d.csv"',
                                                                      step=step)))

    def test_a_checkpoint_that_no_longer_fits_is_refused(self):
        self.write("d.csv", numbers_csv(range(9)))
        self.finish(self.begin('files = "d.csv"', step=[*STEP, "steps = 2"]))
        self.write("d.csv", numbers_csv(range(10, 19)))
        self.assertIn("no longer holds the rows", self.finish(self.begin('files = "d.csv"'), 1))
        self.assertIn(
            "lacks the variable 'w'",
            self.finish(self.begin('files = "d.csv"', graph=FED.replace('"v"', '"w"')), 1))

    def test_a_graphs_own_queues_can_be_the_infeed_and_outfeed(self):
        self.write("d.csv", numbers_csv(range(1, 41)))
        step = ['init = "init"', 'target = ["say", "out_put"]']
        feeds = ['files = "d.csv"', 'enqueue = "in_put"', 'delay = "50ms"', "[job.outfeed]",
                 'dequeue = "out_take"', 'delay = "100ms"']
        self.finish(self.begin(*feeds, step=[*step, "steps = 5"], graph=QUEUED))
        self.assertEqual(len(self.batches()), 5)
        self.finish(self.begin(*feeds, step=step, graph=QUEUED))
        self.assertEqual(self.values("out_take"), list(range(3, 80, 4)))

    def test_the_first_error_stops_the_other_threads_and_names_its_source(self):
        self.write("d.csv", numbers_csv(range(1, 1000)))
        never = constant("no", "DT_BOOL", "") + node("fail", "Assert", "no", "no")
        graph = (QUEUED + never + node("bad_put", "NoOp", "^fail") +
                 node("bad_take", "Identity", "out_take", "^fail"))
        for source, put, target, take in [("infeed", "bad_put", "out_put", "out_take"),
                                          ("step 0", "in_put", "fail", "out_take"),
                                          ("outfeed", "in_put", "out_put", "bad_take")]:
            with self.subTest(source):
                daemon = self.begin('files = "d.csv"', f'enqueue = "{put}"', "[job.outfeed]",
                                    f'dequeue = "{take}"',
                                    step=['init = "init"', f'target = "{target}"'], graph=graph)
                self.assertIn(f"\nINVALID_ARGUMENT: job a: {source}: assertion failed",
                              self.finish(daemon, 1))
                self.assertIn(f"{source}: assertion failed",
                              self.cat("logs", "--tag", "error")[-1]["text"])
                self.assertFalse((self.dir / "logs/.state/checkpoints").exists())
                shutil.rmtree(self.dir / "logs")

    def test_a_reload_takes_up_an_edited_vocabulary_file(self):
        self.write("d.csv", "w\na\nb\n")
        self.write("mots é.txt", "a\nb\n")
        self.begin('files = "d.csv"', "follow = true", "[job.features]",
                   'n = { vocabulary = "w", file = "mots é.txt" }')
        wait_until(self.batches)
        for words, status, said in [("a\r\nb", 0, "0 changed"), ("a\na\n", 1, "has 'a' twice"),
                                    ("c\nb\na\n", 0, "1 changed")]:
            self.write("mots é.txt", words)
            done = self.call("reload", "--config", "c.toml", status=status)
            self.assertIn(said, done.stdout + done.stderr)
        self.write("d.csv", "a\nb\n", "ab")
        wait_until(lambda: len(self.batches()) == 2)
        self.assertEqual(self.batches(), ["[0 1]", "[2 1]"])

    def test_the_shipped_example_learns(self):
        shutil.copytree(ROOT / "conf", self.dir / "conf", ignore=shutil.ignore_patterns("logs"))
        self.write("conf/train.toml",
                   (ROOT / "conf/train.toml").read_text().replace('"20ms"', '"0s"'))
        self.call("--config", "conf/train.toml", program=DAEMON)
        losses = [row["value"] for row in self.cat("conf/logs/rents", "--tag", "loss")]
        self.assertEqual(len(losses), 1000)
        self.assertTrue(losses[0] > 100 and max(losses[-10:]) < 0.5, (losses[0], losses[-10:]))
