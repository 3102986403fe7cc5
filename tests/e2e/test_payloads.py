"""Recorded inputs and outputs: how they come out whole, and how they are kept from the log."""

import base64
import shutil
import struct

from harness import ROOT, job, wait_until
from incidents import FAIL, NAN, TRACE, TRACEPARENT, IncidentCase, root_graph, root_model
from records import field
from service import floats, identity_model, node, placeholder, saved_model, signature


def root_onnx():
    def vector(name):
        return field(1, name) + field(2, field(1, b"\x08\x01" + field(2, field(1, b"\x08\x01"))))
    root = field(1, b"x") + field(2, b"y") + field(3, b"root") + field(4, b"Sqrt")
    graph = field(1, root) + field(2, b"g") + field(11, vector(b"x")) + field(12, vector(b"y"))
    return b"\x08\x08" + field(7, graph) + field(8, b"\x10\x11")


class TakingAwayTest(IncidentCase):
    def test_json_and_exported_files_are_exact_and_the_body_can_be_sent_again(self):
        self.publish("m/1", identity_model(f="DT_FLOAT", i="DT_INT64", s="DT_STRING"))
        self.serve_flags("--record-requests", "all")
        raw = base64.b64encode(b"\xff\x00").decode()
        numbers = [[0.1, float("nan")], [float("-inf"), 3e38]]
        integers = [2**63 - 1, *range(2000)]
        body = {"inputs": {"f": numbers, "i": integers, "s": ["é", {"b64": raw}]}}
        reply = self.curl("/v1/models/m:predict", body, "-HX-Request-Id: ../a", "-ofirst")
        self.assertEqual(reply.status, 200)

        [row] = self.cat("logs", "--kind", "request")
        self.assertEqual({key: each["elements"] for key, each in row["value"]["inputs"].items()},
                         {"f": [[0.1, "nan"], ["-inf", 3e38]], "i": integers,
                          "s": ["é", {"base64": raw}]})
        [served] = wait_until(lambda: self.pages("events", kind="request"))
        self.assertEqual(served["value"], row["value"])

        self.call("export", "logs", "--request", "../a", "--files", "out")
        [folder] = self.dir.glob("out/m/request/*")
        self.assertTrue((folder / "outputs/i_out.npy").read_bytes().endswith(
            struct.pack("<2001q", *integers)))
        self.curl("/v1/models/m:predict", (folder / "body.json").read_text(), "-osecond")
        self.assertEqual((self.dir / "second").read_bytes(), (self.dir / "first").read_bytes())

    def replay_elsewhere(self, request_id):
        """Returns what the bundle prints once its log and its model have gone."""
        self.stop(self.daemon)
        self.call("replay", "logs", "--request", request_id, "--bundle", "case")
        self.call("replay", "logs", "--request", request_id, "--bundle", "case", status=1)
        shutil.rmtree(self.dir / "logs")
        shutil.rmtree(self.dir / "m")
        (self.dir / "case").rename(self.dir / "elsewhere")
        done = self.call("replay", "elsewhere")
        self.assertRegex(done.stdout, "(?m)^reproduced")
        return done.stdout + done.stderr

    def test_a_bundle_of_a_saved_model_has_its_variables_and_source_lines(self):
        shutil.copytree(ROOT / "conf/tutorial/scorer", self.dir / "m")
        self.serve_flags("--record-requests", "failures")
        self.ask({"amount": -25, "items": 2}, "refund")
        self.assertIn("scorer.py:10", self.replay_elsewhere("refund"))
        self.assertIn("Log1p made NaN", (self.dir / "elsewhere/README.txt").read_text())

    def test_a_bundle_of_a_graph_has_only_what_the_step_needs(self):
        self.write("m/graph.pbtxt", root_graph())
        self.configure(job("m", "m/graph.pbtxt", "serve = true", 'inputs = { in = "x:0" }',
                           'outputs = { out = "y:0" }', "black_box = true"))
        self.launch()
        self.ask(FAIL, "too-large")
        self.assertIn("check", self.replay_elsewhere("too*"))
        self.assertNotIn(b"unused", (self.dir / "elsewhere/model.pb").read_bytes())
        self.assertTrue((self.dir / "elsewhere/feeds/0.npy").read_bytes().endswith(
            struct.pack("<f", FAIL)))
        case = self.dir / "elsewhere/case.tfrecord"
        case.write_bytes(case.read_bytes()[:-1])
        self.assertIn("damaged", self.call("replay", "elsewhere", status=1).stderr)

    def test_a_bundle_of_an_onnx_model_runs(self):
        self.write("m/1/model.onnx", root_onnx())
        self.serve_flags("--record-requests", "failures")
        self.ask(NAN, "negative")
        self.assertIn("Sqrt made NaN", self.replay_elsewhere("negative"))


class KeepingSafeTest(IncidentCase):
    def test_an_omitted_input_is_in_no_payload_black_box_assert_or_error(self):
        graph = (placeholder("card", "DT_STRING", [-1]) + root_graph().replace(
            '["fine", "x", "^say"]', '["fine", "card", "^say"]')
            + node("number", "StringToNumber", "card", "^y"))
        self.publish("m/1", saved_model(graph, signature(
            "serving_default", {"x": floats("x"), "card": ("card", "DT_STRING", [-1])},
            {"y": floats("y"), "n": floats("number")})))
        self.serve_flags("--record-requests", "all", "--black-box", "--omit-input", "card")
        for name, x, card, status in [("good", 4, "41119", 200), ("nan", NAN, "41119", 200),
                                      ("assert", FAIL, "41119", 400), ("error", 4, "41119x", 400),
                                      ("malformed", "41119", "41119", 400)]:
            self.assertEqual(self.ask({"x": x, "card": card}, name).status, status)
        good = self.requests()["good"]["value"]
        self.assertEqual((list(good["inputs"]), good["omitted"]), (["x"], ["card"]))
        self.assertIn("omits", self.call("replay", "logs", "--request", "nan", status=1).stderr)
        self.stop(self.daemon)
        self.assertNotIn(b"41119", self.stored_bytes())

    def test_every_host_samples_the_same_requests(self):
        kept = []
        for order in (range(100), reversed(range(100))):
            self.serve_flags("--record-requests", "failures", "--sample-requests", "0.25")
            for number in order:
                self.predict({"instances": [4]}, f"id-{number}")
            kept.append({name for name, row in self.requests().items() if "inputs" in row["value"]})
            self.stop(self.daemon)
            shutil.rmtree(self.dir / "logs")
        self.assertEqual(kept[0], kept[1])
        self.assertIn(len(kept[0]), range(12, 39))

    def test_payloads_expire_and_the_rest_of_their_records_stays(self):
        flags = "--record-requests", "all", "--black-box", "--retention-payload-max-age"
        self.serve_flags(*flags, "1h")
        self.ask(-543.25, "old")
        self.stop(self.daemon)
        before = self.found()
        self.assertIn("inputs", self.requests()["old"]["value"])
        self.serve_flags(*flags, "1ms")
        wait_until(lambda: self.requests()["old"]["value"].get("payload_has_expired"))
        self.stop(self.daemon)
        self.assertEqual(self.found(), before)
        self.assertIn("expired", self.call("replay", "logs", "--request", "old", status=1).stderr)
        self.assertIn("no damage", self.call("verify", "logs").stdout)
        for trace in (b"543.25", struct.pack("<f", -543.25)):
            self.assertNotIn(trace, self.stored_bytes())

    def test_rewrite_leaves_no_trace_of_the_requests_that_it_drops(self):
        self.publish("m/1", root_model())
        self.serve_flags("--record-requests", "all", "--record-header", "x-customer", "--tap", "x",
                         "--black-box")
        for number in range(20):
            self.predict({"instances": [4]}, f"kept-{number}")
        self.ask(54321.5, "gone-1")
        self.ask(NAN, "gone-2", f"traceparent: {TRACEPARENT}")
        self.ask(777.25, "gone-3", "x-customer: forget-me")
        self.ask(-1, "kept-failure")  # Its black box has the taps of the steps before.
        self.stop(self.daemon)
        self.call("rewrite", "logs", "-o", "typo", "--drop-request", "gone", status=1)
        done = self.call("rewrite", "logs", "-o", "clean", "--drop-request", "gone-1",
                         "--drop-trace-id", TRACE, "--drop-header", "x-customer=forget-me")
        self.assertIn("still in logs", done.stdout)
        self.assertEqual(self.found(path="clean"),
                         self.found("--step", "0:19") + self.found("--step", "23"))
        self.assertTrue(list(self.dir.glob("clean/m/summary.*")))
        stored = self.stored_bytes("clean")
        for trace in (b"gone-", b"54321", struct.pack("<f", 777.25), TRACE.encode(), b"forget-me",
                      struct.pack("<d", 777.25)):
            self.assertNotIn(trace, stored)
