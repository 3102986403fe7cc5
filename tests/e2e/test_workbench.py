"""graphtap graph, and ONNX models wherever a model goes."""

import json
import struct

from harness import ROOT, THERMOSTAT, job
from records import field, varint
from service import (ServiceCase, floats, line_graph, line_model, node, placeholder, saved_model,
                     signature)
from test_run import npy

SCORER = ROOT / "conf/tutorial/scorer"


def table_model():
    """y is the line of an asset that has the word x. It is laid out as TensorFlow 2 does."""
    string = "type: DT_STRING"
    graph = (placeholder("x", "DT_STRING", [-1]) + placeholder("asset", "DT_STRING", [])
             + node("kept", "VarHandleOp", dtype=string, shape="shape {}")
             + node("keep", "AssignVariableOp", "kept", "asset")
             + node("path", "ReadVariableOp", "kept", "^keep", dtype=string)
             + node("table", "HashTableV2", key_dtype=string, value_dtype="type: DT_INT64")
             + node("fill", "InitializeTableFromTextFileV2", "table", "path", key_index="i: -2",
                    value_index="i: -1")
             + node("init", "NoOp", "^fill", "^keep")
             + node("none", "Const", dtype="type: DT_INT64", value="tensor { dtype: DT_INT64 }")
             + node("line", "LookupTableFindV2", "table", "x", "none")
             + node("y", "Cast", "line", DstT="type: DT_FLOAT"))
    return saved_model(
        graph, signature("serving_default", {"x": ("x", "DT_STRING", [-1])}, {"y": floats("y")}),
        'signature_def { key: "__saved_model_init_op" value { outputs {'
        ' key: "__saved_model_init_op" value { name: "init" } } } }',
        'asset_file_def { tensor_info { name: "asset:0" } filename: "words.txt" }')


def onnx_model(data_file=None):
    """y = log(x) * 2."""
    def op(name, inputs, output):
        return field(1, b"".join(field(1, each) for each in inputs) + field(2, output)
                     + field(4, name))
    vector = field(2, field(1, b"\x08\x01" + field(2, field(1, b""))))
    data = (field(13, field(1, b"location") + field(2, data_file)) + b"\x70\x01" if data_file
            else field(9, struct.pack("<f", 2)))
    two = field(5, b"\x10\x01" + field(8, b"two") + data)
    graph = (op(b"Log", [b"x"], b"/0/Log") + op(b"Mul", [b"/0/Log", b"two"], b"y") + two
             + field(11, field(1, b"x") + vector) + field(12, field(1, b"y") + vector))
    return field(7, graph) + field(8, b"\x10" + varint(17))


class WorkbenchTest(ServiceCase):
    def inspect(self, *args):
        return json.loads(self.call("graph", "inspect", *args, "--format=json").stdout)

    def test_an_onnx_model_is_served_tapped_checked_and_replayed_by_its_own_names(self):
        self.write("m/1/model.onnx", onnx_model())
        self.configure(job("m", "m", "serve = true", 'taps = "/0/Log"', "record_requests = true",
                           'check_numerics = "record"'))
        self.launch()
        self.assertEqual(self.predict(request_id="good").body, {"predictions": [0]})
        self.predict({"instances": [-1.0]}, "bad")
        self.assertEqual([row["value"] for row in self.cat("logs", "--tag", "/0/Log/nonfinite")],
                         [0, 1])
        self.assertIn("is from '/0/Log'", self.call("replay", "logs", "--request=bad").stdout)
        self.assertIn("on 2 sample(s)", self.call("graph", "quantize", "m/1", "--requests", "logs",
                                                  "-o", "q.pb").stdout)
        self.write("x.npy", npy([1]))
        self.assertEqual(self.call("run", "q.pb", "--feed=x=x.npy", "--fetch=/0/Log").stdout,
                         "/0/Log (float [1]) = [0]\n")

    def test_a_replay_sees_that_an_onnx_models_external_data_has_changed(self):
        self.write("m/1/model.onnx", onnx_model(b"data"))
        self.write("m/1/data", struct.pack("<f", 2))
        self.serve("record_requests = true")
        self.predict({"instances": [1.0]}, "r")
        self.assertNotIn("note:", self.call("replay", "logs", "--request=r").stdout)
        self.write("m/1/data", struct.pack("<f", 3))
        self.assertIn("not the model that ran", self.call("replay", "logs", "--request=r").stdout)

    def test_each_way_of_writing_a_saved_model_keeps_its_results(self):
        self.write("a.npy", npy([20, 300]))
        feeds = [f"--feed=serving_default_{name}=a.npy" for name in ("amount", "items")]
        wanted = self.call("run", SCORER, *feeds, "--fetch=StatefulPartitionedCall").stdout
        for verb, out, has_variables in [("extract", "a", True), ("extract", "a.pb", False),
                                         ("freeze", "b", False), ("optimize", "c.pbtxt", False)]:
            self.call("graph", verb, SCORER, "-o", out)
            ran = self.call("run", out, *feeds, "--fetch=StatefulPartitionedCall")
            self.assertEqual(ran.stdout, wanted)
            report = self.inspect(out)
            self.assertEqual(("VarHandleOp" in report["ops"], report["parameters"]),
                             (has_variables, 3))
        self.assertEqual(self.inspect("c.pbtxt")["ops"]["_FusedMatMul"], 1)
        self.call("graph", "replicate", SCORER, "--copies=3", "-o", "d", "--map", "d.json")
        names = json.loads((self.dir / "d.json").read_text())
        self.assertEqual([names["kernel"], names["StatefulPartitionedCall"][2]],
                         [["kernel"] * 3, "replica_2/StatefulPartitionedCall"])
        self.assertIn(wanted.split(" = ")[1], self.call(
            "run", "d", "--signature=serving_default", "--feed=amount=a.npy",
            "--feed=items=a.npy").stdout)
        self.assertRegex(self.call("graph", "place", SCORER, "--ps-tasks=2", "-o", "e").stdout,
                         r"/job:ps/task:1 +\d")

    def test_a_model_whose_table_comes_from_an_asset_can_be_moved_when_rewritten(self):
        self.write("m/saved_model.pbtxt", table_model())
        words = self.write("m/assets/words.txt", "a\nb\nc\n")
        verbs = ["extract", "freeze", "optimize", "quantize"]
        for verb in verbs:
            self.call("graph", verb, "m", "-o", verb)
        words.unlink()
        self.configure(*(job(verb, verb, "serve = true") for verb in verbs))
        self.launch()
        for verb in verbs:
            reply = self.predict({"instances": ["c"]}, path=verb)
            self.assertEqual(reply.body, {"predictions": [2]})

    def test_a_signature_takes_the_input_at_which_its_graph_was_cut(self):
        self.publish("m", line_model())
        cut = self.call("graph", "extract", "m", "--input=scaled", "-o", "cut")
        self.assertIn("the signature 'wait' is left out", cut.stderr)
        self.write("x.npy", npy([1]))
        ran = self.call("run", "cut", "--signature=serving_default", "--feed=scaled=x.npy")
        self.assertEqual(ran.stdout, "y (float [1]) = [3]\n")

    def test_a_model_that_git_lfs_has_not_fetched_is_called_that(self):
        for name in ("m.onnx", "m.pb", "m/saved_model.pb"):
            self.write(name, "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n")
            self.assertIn("run git lfs pull", self.call("run", name, "--fetch=y", status=1).stderr)

    def test_it_writes_over_no_model(self):
        self.write("e.onnx", onnx_model(b"data.pb"))
        self.write("data.pb", struct.pack("<f", 2))
        self.call("graph", "freeze", "e.onnx", "-o", "data.pb", status=2)
        self.call("graph", "freeze", "e.onnx", "-o", "a.pb", "--map", "a.pb", status=2)
        self.assertIn("feed 'x', and fetch 'y'",
                      self.call("graph", "freeze", "e.onnx", "-o", "a.pb").stderr)
        self.publish("m", line_model())
        self.call("graph", "freeze", "m", "-o", "m/saved_model.pbtxt", status=2)
        self.call("graph", "freeze", THERMOSTAT, "--fetch=wave", "-o", "folder", status=2)
        self.call("graph", "freeze", THERMOSTAT, "-o", "a.pb", status=2)

    def test_inspect_shows_what_runs_and_reads_a_broken_graph(self):
        self.write("m.pbtxt", line_graph() + node("lost", "Neg", "nowhere")
                   + node("wrong", "Neg", "x", "x") + node("odd", "Mystery", "x")
                   + node("unused", "Print", "x", "x") + node("self", "Neg", "self"))
        report = self.inspect("m.pbtxt", "--fetch=y")
        nodes = {entry["name"]: entry for entry in report["nodes"]}
        self.assertEqual([nodes[name]["runs"] for name in ("check", "unused")], [True, False])
        self.assertEqual((nodes["y"]["outputs"], nodes["y"]["flops"], nodes["nowhere"]["op"]),
                         ([{"dtype": "float", "shape": [None]}], 1, "NoOp"))
        self.assertEqual((report["unsupported"], len(report["problems"])), (["Mystery"], 3))
        inspect = ["graph", "inspect", "m.pbtxt"]
        self.assertTrue(self.call(*inspect, "--node=half").stdout.endswith("\n0.5\n"))
        self.assertIn('label="y\\nAddV2 float [?]"', self.call(*inspect, "--format=dot").stdout)
        self.assertRegex(self.call(*inspect, "--logdir=logs").stdout, "unused +does not run")
        self.assertEqual([row["kind"] for row in self.cat()], ["graph"])
