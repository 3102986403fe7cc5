"""read(), wide(), runs() and follow(), as pyarrow, pandas, Polars and DuckDB see them."""

import csv
import datetime
import io
import json
import math
import os
import subprocess
import tempfile
import threading
import unittest
import warnings
from pathlib import Path
from unittest import mock

import duckdb
import graphtap
import numpy
import pandas
import polars
import pyarrow
import records
from harness import GRAPHTAP, ROOT
from package_case import FILE, PackageCase, column, rows
from stores import WEED, Seaweed, environment

CONFORMANCE = ROOT.parent / "shared/conformance/events"


class ReadTest(PackageCase):
    def write_two_runs(self):
        self.write(f"logs/a/{FILE}",
                   records.scalars(range(5), "loss") + records.text(7, "note", b"hi"))
        self.write(f"logs/b/{FILE}", records.scalars(range(3), "val/loss"))

    def test_every_engine_takes_the_same_table(self):
        self.write_two_runs()
        table = graphtap.read("logs", kind="scalar")
        first = pyarrow.table(table)
        first.validate(full=True)
        self.assertEqual(first.to_pylist()[6], {"run": "b", "tag": "val/loss", "step": 1,
                                                "wall_time": 1e9 + 1, "value": 1, "remainder": 0})
        values = [0, 1, 2, 3, 4, 0, 1, 2]
        self.assertEqual(list(pandas.DataFrame.from_arrow(table)["value"]), values)
        self.assertEqual(list(polars.DataFrame(table)["value"]), values)
        scalars = table  # noqa: F841 (DuckDB finds it by name.)
        self.assertEqual(duckdb.sql("select run, sum(value) from scalars group by run order by run")
                         .fetchall(), [("a", 10), ("b", 3)])

    def test_it_needs_no_other_package_and_no_library_of_this_system_but_the_base(self):
        self.write_two_runs()
        self.script("import sys; graphtap.read('logs').__arrow_c_stream__()\n"
                    "graphtap.SummaryWriter('new').add_scalar('x', 1)\n"
                    "assert not {'numpy', 'pyarrow', 'pandas', 'torch'} & set(sys.modules)")
        self.script("import duckdb, pyarrow")  # They may need a newer libstdc++ than it does.
        package = Path(graphtap.__file__).parent
        self.assertFalse(package.is_relative_to(ROOT))
        for library in package.rglob("*.so*"):
            for line in subprocess.check_output(["ldd", library], text=True).splitlines():
                if "=>" in line and str(package.parent) not in line:
                    self.assertRegex(line, r"\blib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so")

    def test_filters_take_pythons_values(self):
        self.write_two_runs()
        moment = datetime.datetime.fromtimestamp(1e9 + 4, datetime.timezone.utc)
        for filters, steps in [({"tag": "val/*"}, [0, 1, 2]), ({"run": ["b", "c"]}, [0, 1, 2]),
                               ({"step": range(3, 5)}, [3, 4]), ({"step": (4, None)}, [4, 7]),
                               ({"since": moment}, [4, 7]), ({"until": 1e9 + 0.5}, [0, 0]),
                               ({"since": datetime.timedelta(hours=1)}, []),
                               ({"kind": "text", "run": None}, [7]), ({"grep": "^hi"}, [7])]:
            self.assertEqual(column("step", **filters), steps, filters)

    def test_a_mistake_is_named_at_once(self):
        self.write_two_runs()
        for error, words, options in [(TypeError, "'tags' is not", {"tags": "x"}),
                                      (ValueError, "kind.*scalr", {"kind": "scalr"}),
                                      (ValueError, "since", {"since": "soon"}),
                                      (ValueError, "empty list", {"run": []}),
                                      (ValueError, "'steps' is not", {"columns": ["steps"]})]:
            with self.assertRaisesRegex(error, words):
                graphtap.read("logs", **options)
        with self.assertRaisesRegex(FileNotFoundError, "nowhere"):
            graphtap.read("nowhere")

    def test_damage_is_a_warning_with_its_place_and_the_rest_is_read(self):
        start = records.scalars(range(2))
        self.write(f"logs/a/{FILE}", start + b"\xff" * 40 + records.scalars([2]))
        with self.assertWarnsRegex(graphtap.DamageWarning, f"{FILE}.*{len(start)}") as caught:
            self.assertEqual(column("step"), [0, 1, 2])
        self.assertEqual((caught.warning.offset, caught.warning.length), (len(start), 40))
        with self.assertRaisesRegex(Exception, "DamageWarning"):  # setUp() made it an error.
            rows()

    def test_requests_have_typed_payloads(self):
        self.serve('record_requests = "all"')
        self.predict({"instances": [2.0, 4.0]}, "good")
        self.predict({"instances": [-1.0]}, "bad")
        self.stop(self.daemon)
        good, bad = graphtap.read("logs", kind="request").to_pandas().to_dict("records")
        self.assertEqual((good["request_id"], good["status"], good["version"], bad["status"]),
                         ("good", 200, 1, 400))
        output = graphtap.to_numpy(good["outputs"]["y"])
        self.assertEqual((output.tolist(), output.dtype), ([3, 4], numpy.float32))
        self.assertEqual(column("kind", request="bad"), ["print", "assert", "request"])
        self.assertEqual(column("request_id", kind="request", status="4xx"), ["bad"])

    def test_many_row_groups_and_runs_keep_their_order(self):
        for run in "abc":
            with graphtap.SummaryWriter(f"logs/{run}", durability="buffered") as writer:
                for step in range(300_000 if run == "a" else 10):
                    writer.add_scalar("x", step / 2, step)
        table = graphtap.read("logs", kind="scalar").to_arrow()
        self.assertEqual(table["step"].to_pylist(), [*range(300_000), *range(10), *range(10)])
        reader = pyarrow.RecordBatchReader.from_stream(graphtap.read("logs"))
        self.assertLess(reader.read_next_batch().num_rows, 300_000)
        reader.close()  # It must not wait for a reader that is still ahead.

    def test_a_wide_table_and_the_last_attempt(self):
        self.write(f"logs/a/{FILE}", records.scalars([0, 1], "loss") + records.scalar(1, "step", 9)
                   + records.scalar(1, "loss", 5))
        self.assertEqual(column("value", tag="loss", latest=True), [0, 5])
        table = graphtap.wide("logs", latest=True).to_arrow().drop_columns("wall_time")
        self.assertEqual(table.to_pylist(), [
            {"run": "a", "step": 0, "loss": 0, "scalar/step": None},
            {"run": "a", "step": 1, "loss": 5, "scalar/step": 9}])

    def test_runs_have_their_hparams_and_final_values(self):
        for name, rate in [("slow", 0.001), ("quick", 0.1)]:
            with graphtap.SummaryWriter(f"logs/{name}") as writer:
                writer.add_hparams({"rate": rate, "kind": name, "decay": True}, {}, run_name=".")
                for step in range(3):
                    writer.add_scalar("loss", rate * step, step)
        table = graphtap.runs("logs").to_arrow().drop_columns(["start_time", "end_time"])
        self.assertEqual(table.to_pylist()[0], {"run": "quick", "last_step": 2, "decay": True,
                                                "kind": "quick", "rate": 0.1, "loss": 0.2})

    @unittest.skipUnless(WEED, "SKIPPED: SeaweedFS is not installed")
    def test_a_bucket(self):
        store = Seaweed(self.enterContext(tempfile.TemporaryDirectory()))
        self.addCleanup(store.kill)
        for host in "ab":
            store.curl("PUT", f"logs/fleet/{host}/m/{FILE}", records.scalars(range(2)))
        with mock.patch.dict(os.environ, environment(store.port, self.dir), clear=True):
            self.assertEqual(column("run", "s3://logs/fleet"), ["a/m", "a/m", "b/m", "b/m"])

    @unittest.skipUnless(CONFORMANCE.exists(), "SKIPPED: there is no conformance suite")
    def test_the_conformance_cases_give_what_the_command_gives(self):
        cases = sorted(CONFORMANCE.glob("*/*/case.json"))
        self.assertGreater(len(cases), 40)
        for case in cases:
            expected, logdir = json.loads(case.read_text()), case.with_name("logdir")
            for path in map(logdir.joinpath,
                            expected["files"] if "verify_only" in expected else "."):
                with self.subTest(str(path)), warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    self.compare_with_command(path, caught)

    def compare_with_command(self, path, caught):
        def command(*args):
            return subprocess.run([GRAPHTAP, *args, path], capture_output=True)
        done = command("cat", "--format=jsonl")
        lines = [json.loads(line) for line in done.stdout.split(b"\n")[:-1]]
        table = graphtap.read(path).to_arrow()
        table.validate(full=True)
        self.assertEqual(table.num_rows, len(lines))
        if b"damage" in done.stderr:
            self.assertTrue(caught)
        for row, line in zip(table.to_pylist(), lines):
            keys = ["run", "tag", "step", "kind"]
            if line["kind"] == "text":
                keys.append("text")
            self.assertEqual([row[key] for key in keys], [line[key] for key in keys])
            self.assertEqual(repr(row["wall_time"]), repr(float(line["wall_time"])))
            if line["kind"] == "scalar":
                self.compare_number(row, line["value"])
            elif line["kind"] == "histogram":
                self.assertEqual([[repr(number) for number in bucket.values()]
                                  for bucket in row["buckets"]],
                                 [[repr(float(number)) for number in bucket]
                                  for bucket in line["value"]["buckets"]])
            elif line["kind"] in ("image", "audio"):
                self.assertEqual([len(file["bytes"]) for file in row["media"]],
                                 [file["bytes"] for file in line["value"]])
            elif line["kind"] == "tensor" and not row["tensor"]["error"]:
                self.assertEqual(list(graphtap.to_numpy(row["tensor"]).shape),
                                 line["value"]["shape"])
        exported = list(csv.DictReader(io.StringIO(command("export").stdout.decode(), newline="")))
        self.assertEqual(sorted(column("step", path, kind="scalar")),
                         sorted(int(point["step"]) for point in exported))

    def compare_number(self, row, printed):
        """The command prints a float32 with only the digits that tell it from its neighbours."""
        if math.isnan(float(printed)):
            self.assertTrue(math.isnan(row["value"]))
        elif row["remainder"]:
            self.assertEqual(int(row["value"]) + row["remainder"], printed)
        else:
            with numpy.errstate(over="ignore"):
                self.assertIn(row["value"], [float(printed), float(numpy.float32(printed))])


class FollowTest(PackageCase):
    def steps(self, **options):
        return [step for table in graphtap.follow("logs", **options)
                for step in table.to_arrow()["step"].to_pylist()]

    def test_it_waits_for_a_log_without_the_gil(self):
        threading.Timer(0.05, self.write, [f"logs/a/{FILE}", records.scalars([4])]).start()
        self.assertEqual(next(graphtap.follow("logs")).to_arrow()["step"].to_pylist(), [4])

    def test_a_cursor_passes_only_what_was_handled(self):
        self.write(f"logs/a/{FILE}", records.scalars([0, 1]))
        next(graphtap.follow("logs", cursor="place"))
        self.assertEqual(self.steps(cursor="place", timeout=0), [0, 1])
        self.write(f"logs/a/{FILE}", records.scalars([2]), "ab")
        self.assertEqual(self.steps(cursor="place", timeout=0), [2])
        self.assertEqual(self.steps(cursor="place", timeout=0), [])

    def test_a_timeout_does_not_end_it_at_damage(self):
        self.write(f"logs/a/{FILE}", records.scalars([0]) + bytes(50) + records.scalars([1]))
        for options in ({}, {"cursor": "place"}):
            with self.assertWarns(graphtap.DamageWarning):
                self.assertEqual(self.steps(timeout=0, **options), [0, 1])

    def test_ctrl_c_ends_it(self):
        done = self.script(
            "import signal; signal.signal(signal.SIGALRM, signal.default_int_handler)\n"
            "signal.setitimer(signal.ITIMER_REAL, 0.2)\n"
            "try: list(graphtap.follow('logs'))\n"
            "except KeyboardInterrupt: print('stopped')")
        self.assertEqual(done.stdout, "stopped\n")
