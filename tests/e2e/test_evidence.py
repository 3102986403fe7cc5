"""What a daemon with default settings keeps of an incident, and who is told."""

import json
import math
import struct

import records
from harness import constant, job, wait_until
from incidents import FAIL, NAN, IncidentCase, root_model
from service import (WAIT, floats, line_model, node, placeholder, read_reply, saved_model,
                     signature)


class EvidenceTest(IncidentCase):
    def check(self, status):
        done = self.call("status", "--check", "--logdir", "logs", status=status)
        return done.stdout + done.stderr

    def test_a_nan_reply_is_marked_blamed_and_counted_and_its_input_is_not_kept(self):
        self.serve_flags()
        self.ask(4, "good")
        self.check(0)
        reply = self.ask(-1234.5, "bad")
        self.assertEqual(reply.status, 200)
        self.assertTrue(math.isnan(json.loads(reply.body)["predictions"][0]))
        self.assertEqual(self.found("--request", "bad"),
                         [("print", "bad"), ("numerics", "bad"), ("request", "bad")])
        numerics, request = self.cat("logs", "--failures")
        self.assertEqual((numerics["node"], numerics["op"], request["value"]["outcome"]),
                         ("root", "Sqrt", "nonfinite"))
        self.assertIn("1 of its 2 request(s) in the last 5 minutes got a NaN", self.check(1))
        self.assertEqual(self.curl("/readyz").status, 200)
        metrics = self.metrics()
        self.assertEqual(metrics['graphtap_nonfinite_replies_total{run="m"}'], 1)
        self.assertEqual(metrics['graphtap_reply_seconds_count{run="m",version="1"}'], 2)
        self.assertGreater(metrics["graphtap_disk_free_bytes"], 0)
        wait_until(lambda: [run["failures"] for run in self.api("runs")["runs"]] == [2])
        self.assertIn("no payload",
                      self.call("export", "logs", "--request", "bad", "--files", "out").stderr)
        self.stop(self.daemon)
        stored = self.stored_bytes()
        for trace in (b"1234.5", struct.pack("<f", -1234.5), struct.pack("<d", -1234.5)):
            self.assertNotIn(trace, stored)

    def test_a_step_that_prints_to_a_file_is_not_run_again(self):
        said = self.dir / "said.txt"
        graph = (placeholder("x") + node("text", "StringFormat", "x")
                 + node("say", "PrintV2", "text", output_stream=f's: "file://{said}"')
                 + node("y", "Sqrt", "x", "^say"))
        self.publish("m/1", saved_model(graph, signature("serving_default", {"x": floats("x")},
                                                         {"y": floats("y")})))
        self.serve(top=['writable_directories = ["."]'])
        self.ask(-1, "negative")
        wait_until(lambda: "negative" in self.requests())
        self.assertEqual(said.read_text(), "[-1]\n")

    def test_in_a_batch_only_the_reply_with_the_nan_is_marked(self):
        self.publish("m/1", root_model())
        self.serve("max_batch_size = 2", 'batch_wait = "1s"')
        pending = [self.send({"instances": [x]}, name) for name, x in (("a", 4), ("b", NAN))]
        self.assertEqual([read_reply(connection).status for connection in pending], [200, 200])
        self.assertEqual(self.found("--failures"), [("numerics", "b"), ("request", "b")])
        self.assertEqual(len(self.cat("logs", "--kind", "print")), 1)

    def test_only_failures_inside_the_model_make_it_unhealthy(self):
        self.serve_flags()
        for number in range(6):
            self.assertEqual(self.ask("text", f"malformed-{number}").status, 400)
        self.check(0)
        for number in range(5):
            self.assertEqual(self.ask(FAIL, f"failed-{number}").status, 400)
        self.assertIn("failed inside the model", self.check(1))
        labels = 'run="m",version="1",code="400",status="INVALID_ARGUMENT"'
        self.assertEqual([self.metrics()[f'graphtap_replies_total{{{labels},outcome="{outcome}"}}']
                          for outcome in ("malformed", "model_error")], [6, 5])

    def test_slow_replies_fail_the_check(self):
        self.serve_flags("--slow-after", "1ns")
        for number in range(5):
            self.ask(4, number)
        self.assertIn("longer than slow_after", self.check(1))
        self.assertEqual(self.metrics()['graphtap_slow_replies_total{run="m"}'], 5)

    def test_a_step_that_outlasts_the_servers_own_limit_is_the_models_failure(self):
        self.serve('request_timeout = "50ms"')
        self.predict(WAIT, "late")
        self.assertEqual(self.requests()["late"]["value"]["outcome"], "model_error")

    def test_what_changed_is_in_the_log_in_order(self):
        self.serve('poll_every = "10ms"')

        def await_change(tag):
            wait_until(lambda: self.cat("logs", "--kind", "change", "--tag", tag))
        self.admin("tap", "m", "scaled")
        self.admin("untap", "m", "scaled")
        self.publish("m/2", line_model(3))
        await_change("unload")
        self.publish("m/3", "no model")
        await_change("load_failed")
        self.assertEqual([row["tag"] for row in self.cat("logs", "--failures", "--kind", "change")],
                         ["load_failed"])
        self.admin("job", "pause", "m")
        self.admin("job", "resume", "m")
        self.admin("reload")
        self.stop(self.daemon)
        changes = self.cat("logs", "--kind", "change")
        self.assertEqual([row["tag"] for row in changes],
                         ["start", "load", "tap", "untap", "load", "unload", "load_failed", "pause",
                          "resume", "reload", "stop"])
        self.assertIn("version 2", changes[4]["text"])

    def test_a_jobs_own_steps_are_checked_unless_it_says_not_to(self):
        self.write("m.pbtxt", constant("zero", "DT_FLOAT", "") + node("y", "Log", "zero"))
        lines = 'every = "0s"', "steps = 1", 'fetch = "y"'
        daemon = self.start_daemon(job("a", "m.pbtxt", *lines),
                                   job("b", "m.pbtxt", *lines, 'check_outputs = "nan"'))
        self.assertEqual(daemon.wait(60), 0)
        [row] = self.cat("logs", "--kind", "numerics")
        self.assertEqual((row["run"], row["node"]), ("a", "y"))

    def test_flags_turn_on_the_numerics_check_the_black_box_and_lasting_taps(self):
        self.serve_flags("--check-numerics", "fail", "--black-box", "--tap", "x",
                         "--tap-range", ":100")
        self.assertEqual([self.ask(x, x).status for x in (NAN, 400)], [400, 200])
        self.assertIn("reproduced", self.call("replay", "logs", "--request", NAN).stdout)
        self.assertEqual(self.found("--kind", "assert"), [("assert", "400")])
        self.assertEqual(self.cat("logs", "--tag", "x/max")[-1]["value"], 400)

    def test_a_nan_in_anyones_training_log_is_a_failure(self):
        self.append("train", records.scalars(range(3)) + records.scalar(3, "x", math.inf))
        self.assertEqual([row["step"] for row in self.cat("logs", "--failures")], [3])
        self.show()
        self.await_loaded()
        self.assertEqual(self.metrics()['graphtap_nonfinite_scalars_total{run="train"}'], 1)
        [series] = self.api("series", tag="x")["series"]
        self.assertEqual([mark["step"] for mark in series["failures"]], [3])
