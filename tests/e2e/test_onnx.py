"""ONNX models as their users meet them: PyTorch's names in every message, and served maps."""

import json

from harness import ROOT, job, wait_until
from records import field, varint
from service import ServiceCase, floats, node, placeholder, saved_model, signature

REVIEWS = ROOT / "conf/tutorial/reviews.onnx"


def one_op_model(op, domain=b"", attributes=b""):
    """y = op(x), where x is a matrix of floats."""
    matrix = field(2, field(1, b"\x08\x01" + field(2, field(1, b"") * 2)))
    return field(8, b"\x10" + varint(17)) + field(7, b"".join([
        field(1, field(1, b"x") + field(2, b"y") + field(4, op) + field(7, domain) + attributes),
        field(11, field(1, b"x") + matrix), field(12, field(1, b"y"))]))


class OnnxTest(ServiceCase):
    def serve_reviews(self, *lines):
        self.configure(job("m", REVIEWS, "serve = true", *lines))
        self.launch()

    def test_an_error_names_the_index_that_was_sent_and_the_line_that_used_it(self):
        self.serve_reviews()
        reply = self.predict({"instances": [[3, -70]]}, "bad")
        self.assertRegex(reply.body["error"], r"the index -70 is not in \[-50, 50\).*op Gather\)")
        wait_until(lambda: "bad" in self.requests())
        story = self.call("cat", "logs", "--request", "bad").stdout
        self.assertRegex(story, r"at reviews.py:\d+: words = self.embed\(tokens\)")
        self.assertIn("module: embed\n", story)
        self.assertNotIn("-70", story)

    def test_a_modules_range_fails_a_request_and_its_replay(self):
        self.serve_reviews('taps = [{ tensor = "pool", range = "finite", fail = true }]',
                           "black_box = true")
        self.assertEqual(self.predict({"instances": [[3, 0]]}).status, 200)
        reply = self.predict({"instances": [[0, 0]]}, "empty")
        self.assertEqual(reply.status, 400)
        self.assertIn("pool is not finite", reply.body["error"])
        wait_until(lambda: "empty" in self.requests())
        [row] = self.cat("logs", "--kind", "assert")
        self.assertEqual((row["request_id"], row["trace"].split("\n")[-1]),
                         ("empty", "module: pool"))
        self.assertIn("reproduced: it failed",
                      self.call("replay", "logs", "--request=empty").stdout)

    def test_a_tap_from_the_command_line_can_fail_requests(self):
        self.serve_reviews()
        self.assertIn("or the step fails",
                      self.admin("tap", "m", "tokens", "--range=1:", "--fail").stdout)
        self.assertEqual([self.predict({"instances": [[3, last]]}).status for last in (1, 0)],
                         [200, 400])
        self.admin("tap", "m", "tokens", "--fail", status=2)

    def test_a_tap_in_the_daemons_flags_can_fail_requests(self):
        self.launch(f"--model=m={REVIEWS}", "--logdir=logs", "--listen=127.0.0.1:0", "--tap=pool",
                    "--tap-range=finite", "--tap-fail")
        self.assertEqual([self.predict({"instances": [[first, 0]]}).status for first in (1, 0)],
                         [200, 400])

    def test_inspect_has_the_models_own_nodes_at_the_shape_given(self):
        def inspect(*flags, **options):
            return self.call("graph", "inspect", REVIEWS, "--format=json", *flags, **options)
        report = json.loads(inspect("--shape=tokens=2,5", "--check").stdout)
        [lookup] = [row for row in report["nodes"] if row.get("module") == "embed"]
        self.assertEqual((lookup["op"], lookup["outputs"][0]["shape"]), ("Gather", [2, 5, 8]))
        self.assertRegex(lookup["source"], r"^reviews.py:\d+$")
        self.assertEqual([row["name"] for row in report["nodes"] if "/" in row["name"]], [])
        self.assertIn("so it cannot be [7]", inspect("--shape=tokens=7", status=1).stderr)

    def test_a_zip_map_is_served_as_an_object_for_each_row(self):
        labels = field(5, field(1, b"classlabels_strings") + field(9, b"no") + field(9, b"yes"))
        self.write("m/1/model.onnx", one_op_model(b"ZipMap", b"ai.onnx.ml", labels))
        self.serve()
        rows = [{"no": 0.25, "yes": 0.75}, {"no": 1, "yes": 0}]
        for asked, given in [("instances", "predictions"), ("inputs", "outputs")]:
            self.assertEqual(self.predict({asked: [[0.25, 0.75], [1, 0]]}).body, {given: rows})

    def test_a_missing_op_fails_the_check_and_waits_for_other_files(self):
        self.write("m/1/model.onnx", one_op_model(b"Reluu"))
        self.call("graph", "inspect", "m/1")
        done = self.call("graph", "inspect", "m/1", "--check", status=1)
        self.assertIn("does not have: 'onnx.Reluu' (at node 'y')", done.stderr)
        self.serve()
        wait_until(lambda: "will try again if its files change" in self.log())
        self.write("m/1/model.onnx", one_op_model(b"Relu"))
        wait_until(lambda: self.predict({"instances": [[-1]]}).body == {"predictions": [[0]]})

    def test_an_export_from_jax_is_told_how_to_do_without_xla(self):
        graph = placeholder("x") + node("y", "XlaCallModule", "x")
        self.publish("m", saved_model(graph, signature("serving_default", {"x": floats("x")},
                                                       {"y": floats("y")})))
        self.assertIn("native_serialization=False",
                      self.call("graph", "inspect", "m", "--check", status=1).stderr)
