"""graphtap ls, export, verify, repair and rewrite."""

import csv
import gzip
import io
import json
import os
import struct
import time

from harness import THERMOSTAT, Case, counter_graph, job
from records import event, field, float_vector, frame, image, payloads, scalar, scalars, text

FILE = "logs/run/events.out.tfevents.1"


class LogCommandsTest(Case):
    def export(self, *args):
        return list(csv.reader(io.StringIO(self.call("export", "logs", *args).stdout, newline="")))

    def values(self, *args):
        return [(row["run"], row["tag"], row["step"]) for row in self.cat(*args)]

    def test_ls_counts_and_draws(self):
        first = self.write(FILE, scalars(range(1, 9)))
        self.write("logs/run/events.out.tfevents.2", text(1, "note", b"hi"))
        [run] = json.loads(self.call("ls", "logs", "--format", "json").stdout)["runs"]
        self.assertEqual((run["run"], run["tags"]), ("run", ["note", "x"]))
        self.assertEqual([run["series"][1][key] for key in ("count", "bytes", "last_value")],
                         [8, 64, 8])
        self.assertEqual([file["finalized_bytes"] for file in run["files"]],
                         [first.stat().st_size, None])
        self.assertRegex(self.in_terminal("ls", "logs"), r"x +scalar +8 +1:8 +64 B +8 +▁▂▃▄▅▆▇█\n")

    def test_export_keeps_every_point_or_the_last_attempts(self):
        self.write(FILE, scalars([1, 2, 3]) + scalar(2, "y"))
        self.write("logs/run/events.out.tfevents.2", scalar(2, value=-0.5))
        self.assertEqual([(row[1], row[2], row[4]) for row in self.export()[1:]], [
            ("x", "1", "1"), ("x", "2", "2"), ("x", "3", "3"), ("y", "2", "2"), ("x", "2", "-0.5")])
        self.assertEqual([row[4] for row in self.export("--latest", "--tag", "x")[1:]],
                         ["1", "3", "-0.5"])
        self.assertEqual(self.export("--format", "wide"), [
            ["run", "step", "wall_time", "x", "y"], ["run", "1", "1000000001", "1", ""],
            ["run", "2", "1000000002", "2", "2"], ["run", "2", "1000000002", "-0.5", ""],
            ["run", "3", "1000000003", "3", ""]])
        self.assertEqual(self.export("--format", "wide", "--latest")[2][3:], ["-0.5", "2"])
        self.assertEqual(self.call("export", "logs", "--format", "jsonl").stdout.count("\n"), 5)

    def test_export_keeps_its_order_on_many_threads(self):
        self.write(FILE, scalars(range(500)) * 200)
        self.assertEqual([int(row[2]) for row in self.export()[1:]], list(range(500)) * 200)

    def test_text_stays_text_in_a_spreadsheet(self):
        self.write("logs/@run/tfevents", text(1, "=1+1", b'-a,"b"\nc'))
        self.assertEqual(self.export("--kind", "text")[1],
                         ["'@run", "'=1+1", "1", "1000000001", '\'-a,"b"\nc'])

    def test_export_saves_files_only_in_its_directory(self):
        self.write(FILE, image(1, "../../x", b"\x89PNG1") + image(1, "../../x", b"\x89PNG2")
                   + float_vector(2, "w", [1, 2]))
        paths = [row[4] for row in self.export("--files", "out")[1:]]
        self.assertEqual(paths, ["out/run/_.._.._x/1.png", "out/run/_.._.._x/1-2.png",
                                 "out/run/w/2.npy"])
        self.assertEqual((self.dir / paths[1]).read_bytes(), b"\x89PNG2")
        self.assertTrue((self.dir / paths[2]).read_bytes().endswith(struct.pack("<2f", 1, 2)))

    def test_export_saves_a_keras_graph_as_its_json(self):
        plugin = field(9, field(1, field(1, b"graph_keras_model")))
        self.write(FILE, event(0, "keras", plugin + field(8, b"\x08\x07" + field(8, b'{"a": 1}'))))
        self.assertEqual(self.export("--files", "out")[1][4], "out/run/keras/0.json")
        self.assertEqual((self.dir / "out/run/keras/0.json").read_text(), '{"a": 1}')

    def test_a_time_of_day_that_is_still_to_come_can_end_a_range(self):
        now = time.time()
        self.write(FILE, scalar(1, wall_time=now - 7200) + scalar(2, wall_time=now))
        # In this zone it is between 12:00 and 13:00.
        noon = {**os.environ, "TZ": f"Etc/GMT{time.gmtime(now).tm_hour - 12:+d}"}
        done = self.call("export", "logs", "--until=14:00", "--since=11:30", env=noon)
        self.assertEqual([row.split(",")[2] for row in done.stdout.split()[1:]], ["2"])
        self.assertIn("--until is before --since",
                      self.call("cat", "logs", "--since=1m", "--until=2m").stderr)

    def test_only_a_terminal_gets_a_long_node_name_shortened(self):
        name = "StatefulPartitionedCall/" * 4 + "guard/say"
        self.write("m.pbtxt", counter_graph().replace('"say"', f'"{name}"'))
        self.call("run", "m.pbtxt", "--init=init", "--target", name, "--logdir=logs")
        self.assertIn(name, self.call("cat", "logs").stdout)
        self.assertIn(".../StatefulPartitionedCall/guard/say", self.in_terminal("cat", "logs"))

    def test_verify_tells_damage_from_a_cut(self):
        self.write(FILE, scalars([1, 2])[:-3])
        self.write("data.tfrecord.gz", gzip.compress(frame(b"a") + b"?" * 20 + frame(b"b")))
        self.assertIn("cut-off", self.call("verify", "logs").stdout)
        done = self.call("verify", "data.tfrecord.gz", "--format", "json", status=1)
        self.assertEqual(json.loads(done.stdout)["files"], [{
            "path": "data.tfrecord.gz", "records": 2, "damaged": [{"offset": 17, "length": 20}],
            "damaged_bytes": 20, "truncated_bytes": 0}])

    def test_repair_writes_files_that_read_to_the_end(self):
        damaged = (b"header lost!" + scalar(1) + frame(b"\xff no event") + scalar(2, b"\xff")
                   + scalar(3)[:-1])
        source = self.write(FILE + ".gz", gzip.compress(damaged))
        self.call("repair", "logs", "-o", "fixed")
        header, *rest = payloads((self.dir / "fixed/run/events.out.tfevents.1").read_bytes())
        self.assertIn(b"brain.Event:2", header)
        self.assertEqual(rest, payloads(scalar(1) + scalar(2, "\ufffd")))
        self.assertEqual(gzip.decompress(source.read_bytes()), damaged)
        self.assertIn("not empty", self.call("repair", "logs", "-o", "fixed", status=1).stderr)
        self.assertIn("inside", self.call("repair", "logs", "-o", "logs/new", status=1).stderr)

    def test_repair_names_the_plugin_that_the_damage_took(self):
        later = text(2, "t", b"b", with_plugin=False)
        self.write(FILE, scalar(0) + text(1, "t", b"a")[:-1] + b"?" + later + later)
        self.call("repair", "logs", "-o", "fixed")
        self.assertEqual([row["kind"] for row in self.cat("fixed")], ["scalar", "text", "text"])

    def test_unarchive_does_not_fill_the_cap_of_a_running_daemon(self):
        self.write("m.pbtxt", counter_graph())
        self.call("run", "m.pbtxt", "--init=init", "--target=say", "--logdir=logs/old")
        self.call("archive", "logs")
        daemon = self.start_daemon(job("new", "m.pbtxt", 'init = "init"', 'target = "say"',
                                       'every = "1h"'))
        self.assertIn("logs/new is being written",
                      self.call("unarchive", "logs/old", status=1).stderr)
        self.assertEqual(list(self.dir.glob("logs/old/*tfevents*")), [])
        self.call("unarchive", "logs/old", "-o", "copy")
        self.stop(daemon)
        self.assertIn("unarchived 1 ", self.call("unarchive", "logs/old").stdout)

    def test_rewrite_filters_renames_thins_and_merges(self):
        self.write("one/a/tfevents", scalars([1, 3, 5], "epoch_loss"))
        self.write("two/b/tfevents", scalars([2, 4], "epoch_loss") + scalar(9, "other"))
        self.call("rewrite", "one", "two", "-o", "merged", "--merge", "all", "--tag", "epoch*",
                  "--every", 2, "--rename-tag", r"epoch_(.*)=train/\1")
        self.assertEqual(self.values("merged"), [("all", "train/loss", step) for step in (1, 3, 5)])
        self.call("rewrite", "two", "-o", "renamed", "--rename-run", "b=c/d", "--step", 9)
        self.assertEqual(self.values("renamed"), [("c/d", "other", 9)])
        self.call("rewrite", "two", "-o", "escaped", "--rename-run", "b=../e", status=1)

    def test_rewrite_keeps_the_request_of_a_graphs_summary(self):
        tie = field(50000, b"\x08\x0d" + field(7, b"mine"))
        self.write(FILE, frame(payloads(scalar(1000))[0] + tie) + scalar(1000, "other"))
        self.call("rewrite", "logs", "-o", "new")
        self.assertEqual([row.get("request_id") for row in self.cat("new")], ["mine", None])

    def test_rewrite_keeps_kinds_and_what_tensorboard_shows_of_prints(self):
        self.write(FILE, text(1, "t", b"a") + text(2, "t", b"b", with_plugin=False))
        self.call("run", THERMOSTAT, "--init", "init", "--target", "step", "--steps", 3,
                  "--logdir", "logs/room", status=1)
        self.call("rewrite", "logs", "-o", "new", "--step", 2)
        self.assertEqual([row["kind"] for row in self.cat("new")], ["print", "assert", "text"])
        [segment] = self.dir.glob("new/room/*tfevents*")
        self.assertEqual(segment.read_bytes().count(b"    room is at"), 1)
