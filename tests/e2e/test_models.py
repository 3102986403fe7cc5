"""Whole models through graphtap run and bench: signatures, training, profiles and limits."""

import json
import os

from harness import ROOT, Case, constant
from service import line_model, node, placeholder
from test_run import npy

FLOAT = "type: DT_FLOAT"

# Each step halves w, and writes it as a summary of each of TensorFlow's two kinds.
TRAINING = (constant("eight", "DT_FLOAT", "float_val: 8")
            + constant("rate", "DT_FLOAT", "float_val: 0.5")
            + constant("step", "DT_INT64", "int64_val: 1000")
            + constant("old_tag", "DT_STRING", 'string_val: "fetched"')
            + constant("new_tag", "DT_STRING", 'string_val: "written"')
            + node("w", "VarHandleOp", dtype=FLOAT, shape="shape {}")
            + node("init", "AssignVariableOp", "w", "eight")
            + node("value", "ReadVariableOp", "w", dtype=FLOAT)
            + node("summary", "ScalarSummary", "old_tag", "value") + node("writer", "SummaryWriter")
            + node("write", "WriteScalarSummary", "writer", "step", "new_tag", "value")
            + node("train", "ResourceApplyGradientDescent", "w", "rate", "value", "^write"))

ENDLESS = (constant("yes", "DT_BOOL", "bool_val: true")
           + node("enter", "Enter", "yes", frame_name='s: "f"')
           + node("merge", "Merge", "enter", "next", T="type: DT_BOOL")
           + node("go", "LoopCond", "merge") + node("switch", "Switch", "merge", "go")
           + node("next", "NextIteration", "switch:1") + node("exit", "Exit", "switch"))

LAYER = (placeholder("x") + constant("row", "DT_INT32", "tensor_shape { dim { size: 2 } } "
                                     "int_val: [1, 2]")
         + constant("w", "DT_FLOAT", "tensor_shape { dim { size: 2 } dim { size: 2 } } "
                    "float_val: [1, 0, 0, -1]")
         + node("rows", "Reshape", "x", "row") + node("product", "MatMul", "rows", "w")
         + node("y", "Relu", "product"))


class ModelsTest(Case):
    def setUp(self):
        super().setUp()
        self.write("x.npy", npy([2, 4]))

    def test_a_signature_names_feeds_and_fetches(self):
        self.write("m/saved_model.pbtxt", line_model().replace('key: "y"', 'key: "line"'))
        run = ["run", "m", "--feed", "x=x.npy", "--signature"]
        self.assertEqual(self.call(*run, "serving_default").stdout, "line (float [2]) = [3 4]\n")
        for wrong, message in [(["other"], "there is 'release', 'serving_default', 'wait'"),
                               (["wait", "--fetch", "y"], "no output 'y'; there is 'line'"),
                               (["wait", "--tag", "train"], "no graph has the tags 'train'")]:
            self.assertIn(message, self.call(*run, *wrong, status=1).stderr)

    def test_a_training_graph_trains_and_its_summaries_are_recorded(self):
        self.write("m.pbtxt", TRAINING)
        self.call("run", "m.pbtxt", "--init", "init", "--target", "train", "--fetch", "summary",
                  "--steps", 3, "--logdir", "logs")
        # Only the second kind has a step of its own.
        for tag, steps in [("fetched", [0, 1, 2]), ("written", [1000] * 3)]:
            rows = self.cat("logs", "--tag", tag, "--kind", "scalar")
            self.assertEqual([(row["step"], row["value"]) for row in rows],
                             list(zip(steps, [8, 4, 2])))

    def test_bench_lists_the_ops_that_the_passes_leave(self):
        self.write("m.pbtxt", LAYER)
        bench = ["bench", "m.pbtxt", "--feed", "x=x.npy", "--fetch", "y", "--steps", 5,
                 "--format", "json", "--by"]
        for passes, by, names in [
                ("on", "op", {"Reshape", "_FusedMatMul"}),
                ("-activation", "op", {"Reshape", "MatMul", "Relu"}),
                ("off", "node", {"rows (Reshape)", "product (MatMul)", "y (Relu)"})]:
            done = self.call(*bench, by, env={**os.environ, "GRAPHTAP_PASSES": passes})
            ops = json.loads(done.stdout)["ops"]
            self.assertEqual({op["name"]: op["calls"] for op in ops}, dict.fromkeys(names, 1))
            times = [op["us"] for op in ops]
            self.assertEqual(times, sorted(times, reverse=True))
        done = self.call(*bench, "op", env={**os.environ, "GRAPHTAP_PASSES": "-fuse"}, status=1)
        self.assertIn("GRAPHTAP_PASSES: cannot use '-fuse'", done.stderr)

    def test_an_endless_loop_ends_at_the_timeout_and_is_recorded(self):
        self.write("m.pbtxt", ENDLESS)
        done = self.call("run", "m.pbtxt", "--fetch", "exit", "--step-timeout", "50ms",
                         "--logdir", "logs", status=1)
        self.assertIn("DEADLINE_EXCEEDED: the step took longer than 50ms (at node", done.stderr)
        self.assertIn("longer than 50ms", self.cat("logs", "--tag", "error")[0]["text"])

    def test_a_step_that_needs_too_much_memory_names_its_node(self):
        self.write("m.pbtxt", placeholder("x") + node("big", "Tile", "x", "times")
                   + constant("times", "DT_INT32", "tensor_shape { dim { size: 1 } } "
                              "int_val: 1000000"))
        run = ["run", "m.pbtxt", "--feed", "x=x.npy", "--fetch", "big", "--step-memory"]
        self.call(*run, "8MiB")
        self.assertRegex(self.call(*run, "7MiB", status=1).stderr,
                         "RESOURCE_EXHAUSTED: .* at most 7.* node 'big'")

    def test_the_manual_lists_the_ops_of_the_registry(self):
        table = self.call("ops", "--format", "markdown").stdout
        self.assertIn("`Conv2D`", table)
        self.assertTrue((ROOT / "docs/ops.md").read_text().endswith("\n\n" + table),
                        "replace the table with that of `graphtap ops --format markdown`")
