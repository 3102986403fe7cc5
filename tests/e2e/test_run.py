"""graphtap run and bench."""

import json
import struct
import subprocess

from harness import THERMOSTAT, Case, constant, counter_graph
from service import line_model


def npy(numbers):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({len(numbers)},), }}".encode()
    data = struct.pack(f"<{len(numbers)}f", *numbers)
    return b"\x93NUMPY\1\0\x76\0" + header.ljust(117) + b"\n" + data


NEGATE = """
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
           attr { key: "shape" value { shape { dim { size: 2 } } } } }
    node { name: "y" op: "Neg" input: "x" }
    node { name: "sound" op: "CheckNumerics" input: "y" attr { key: "message" value { s: "y" } } }
"""


class RunTest(Case):
    def test_feeds_and_fetches_are_npy_files(self):
        self.write("m.pbtxt", NEGATE)
        self.write("x.npy", npy([1, 2]))
        run = ["run", "m.pbtxt", "--feed", "x=x.npy", "--fetch", "y"]
        self.assertEqual(self.call(*run).stdout, "y (float [2]) = [-1 -2]\n")
        self.assertEqual(self.call(*run, "--out", "out").stdout, "")
        self.assertEqual((self.dir / "out/0.npy").read_bytes(), npy([-1, -2]))
        self.write("x.npy", npy([1, 2, 3]))
        self.assertIn("is float [3], but the graph requires float [2]",
                      self.call(*run, status=1).stderr)

    def test_prints_go_to_their_stream_and_to_the_log_and_steps_count_on(self):
        self.write("m.pbtxt", counter_graph())
        for _ in range(2):
            done = self.call("run", "m.pbtxt", "--init", "init", "--target", "say", "--steps", 2,
                             "--logdir", "logs")
            self.assertEqual((done.stdout, done.stderr), ("1\n2\n", ""))
        self.assertEqual([(row["step"], row["node"], row["text"]) for row in self.cat()],
                         [(0, "say", "1"), (1, "say", "2"), (2, "say", "1"), (3, "say", "2")])

    def test_a_failed_assertion_is_recorded_with_its_data(self):
        done = self.call("run", THERMOSTAT, "--init", "init", "--target", "step", "--steps", 9,
                         "--logdir", "logs", status=1)
        self.assertIn("INVALID_ARGUMENT: assertion failed: [over 26.9 C] [26.98", done.stderr)
        last = self.cat()[-1]
        self.assertEqual((last["kind"], last["node"], last["step"]), ("assert", "too_hot", 2))
        self.assertEqual([tensor["dtype"] for tensor in last["tensors"]], ["string", "float"])

    def test_other_failures_and_fetches_are_recorded(self):
        self.write("m.pbtxt", NEGATE + counter_graph() + constant("word", "DT_STRING", "")
                   + constant("big", "DT_INT64", "int64_val: 123456789012"))
        self.write("x.npy", npy([1, float("nan")]))
        run = ["run", "m.pbtxt", "--feed", "x=x.npy", "--logdir", "logs"]
        self.call(*run, "--fetch", "y:0", "--fetch", "big", "--fetch", "word")
        self.call(*run, "--fetch", "sound", status=1)
        self.call(*run, "--fetch", "count", status=1)
        rows = self.cat()
        self.assertEqual([(row["kind"], row["tag"]) for row in rows], [
            ("histogram", "y:0"), ("scalar", "big"), ("text", "word"),
            ("numerics", "numerics/sound"), ("other", "error")])
        self.assertEqual(rows[1]["value"], 123456789012)
        self.assertIn("uninitialized value v", rows[4]["text"])

    def test_says_once_what_will_never_run(self):
        done = self.call("run", THERMOSTAT, "--init", "init", "--fetch", "tick", "--steps", 3)
        self.assertEqual(done.stderr.count("never run: PrintV2 'report', Assert 'too_hot'"), 1)

    def test_a_print_cannot_command_the_terminal(self):
        self.write("m.pbtxt", constant("s", "DT_STRING", r'string_val: "\x1b[2J"')
                   + 'node { name: "say" op: "PrintV2" input: "s" }')
        self.assertEqual(self.in_terminal("run", "m.pbtxt", "--target", "say"), "\\x1b[2J\n")

    def test_it_stops_when_its_prints_cannot_be_written(self):
        self.write("m.pbtxt", counter_graph())
        run = ["run", "m.pbtxt", "--init", "init", "--target", "say", "--steps", 10 ** 15]
        closed = self.start(*run, stdout=subprocess.PIPE)
        closed.stdout.close()
        with open("/dev/full", "wb") as full:
            self.assertEqual((closed.wait(60), self.start(*run, stdout=full).wait(60)), (0, 1))

    def test_bench_reports_its_steps(self):
        done = self.call("bench", THERMOSTAT, "--init", "init", "--target", "report", "--steps", 50,
                         "--format", "json")
        result = json.loads(done.stdout)
        self.assertEqual(result["steps"], 50)
        self.assertTrue(0 < result["median_us"] <= result["p99_us"])

    def test_bench_takes_a_duration_and_lists_each_node(self):
        done = self.call("bench", THERMOSTAT, "--init=init", "--target=report", "--seconds=1ms",
                         "--by=node", "--format=json")
        calls = {op["name"]: op["calls"] for op in json.loads(done.stdout)["ops"]}
        self.assertEqual(calls["report (PrintV2)"], 1)

    def test_a_folder_of_versions_gives_its_highest_and_its_default_signature(self):
        for version in (9, 10):
            self.write(f"mes modèles/{version}/saved_model.pbtxt", line_model(version))
        self.write("x.npy", npy([2]))
        done = self.call("run", "mes modèles", "--feed=x=x.npy")
        self.assertIn("y (float [1]) = [11]", done.stdout)
        self.assertIn("graphtap: using mes modèles/10\n", done.stderr)
        self.assertIn("over 2 steps",
                      self.call("bench", "mes modèles", "--feed=x=x.npy", "--steps=2").stdout)
        self.assertIn("Signature wait", self.call("graph", "inspect", "mes modèles").stdout)
        self.call("graph", "freeze", "mes modèles", "-o", "mes modèles/11")
        self.call("run", "mes modèles/11", "--feed=x=x.npy", "-o", "out")
        self.assertEqual((self.dir / "out/0.npy").read_bytes()[-4:], struct.pack("<f", 11))

    def test_a_missing_feed_is_named_by_its_key(self):
        self.write("m/saved_model.pbtxt", line_model().replace('key: "x"', 'key: "amount"'))
        self.assertIn("the signature's input 'amount'", self.call("run", "m", status=1).stderr)
