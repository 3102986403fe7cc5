"""The filters that find a request, and the summaries that make them quick."""

import os
import shutil
import subprocess

import records
from harness import DAEMON, ROOT, counter_graph, job, wait_until
from incidents import FAIL, NAN, TRACE, TRACEPARENT, IncidentCase, root_model


class FindingTest(IncidentCase):
    def test_commands_and_the_api_find_the_same_requests_by_every_filter(self):
        self.serve_flags("--record-header", "X-Customer")
        self.ask(4, "order-1", f"traceparent: {TRACEPARENT}", "X-Customer: ann", "X-Other: hidden")
        self.ask(NAN, "order-12", "x-customer: bob", "traceparent: nonsense")
        self.publish("m/2", root_model())
        wait_until(lambda: self.cat("logs", "--kind", "change", "--tag", "unload"))
        self.ask(FAIL, "order-13", "X-Customer: bob")
        self.ask("text", "other")
        wait_until(lambda: [run["requests"] for run in self.api("runs")["runs"]] == [4])

        first = [("print", "order-1"), ("request", "order-1")]
        second = [("print", "order-12"), ("numerics", "order-12"), ("request", "order-12")]
        third = [("print", "order-13"), ("assert", "order-13"), ("request", "order-13")]
        for name, value, expected in [
                ("trace-id", TRACE.upper(), first), ("trace-id", TRACEPARENT, first),
                ("header", "X-Customer=bob", second + third), ("header", "x-other=hidden", []),
                ("request", "order-1", first), ("request", "order", first + second + third),
                ("request", "order-1*", first + second + third),
                ("status", "4xx", [third[2], ("request", "other")]),
                ("status", "model_error,nonfinite", [second[2], third[2]]),
                ("version", "1", [first[1], second[2]]), ("slower-than", "1h", []),
                ("grep", "200 predict.*x-customer=ann", first[1:])]:
            with self.subTest(name=name, value=value):
                self.assertEqual(self.found(f"--{name}", value), expected)
                events = self.pages("events", **{name.replace("-", "_"): value})
                self.assertEqual([(row["kind"], row["request_id"]) for row in events], expected)
        self.assertEqual(len(self.cat("logs", "--slower-than", "1ns", "--status", "200")), 2)
        row = self.requests()["order-1"]
        self.assertEqual((row["traceparent"], row["headers"]), (TRACEPARENT, {"x-customer": "ann"}))
        self.assertIn("start with it", self.call("cat", "logs", "--request", "order").stderr)
        self.assertIn("32 hex digits", self.call("cat", "logs", "--trace-id", "7", status=2).stderr)
        self.assertEqual(self.fetch("/api/events", status="teapot").status, 400)

    def test_a_job_may_not_record_credentials(self):
        self.publish("m/1", root_model())
        self.configure(job("m", "m", "serve = true", 'record_headers = ["Authorization"]'))
        daemon = self.start("--config", "c.toml", program=DAEMON)
        self.assertNotEqual(daemon.wait(60), 0)
        self.assertIn("record_headers", daemon.err.read_text())


class SummaryTest(IncidentCase):
    def without_summaries(self, *args):
        return self.call(*args, env={**os.environ, "GRAPHTAP_SUMMARIES": "off"}).stdout

    def test_a_daemon_summarises_its_segments_and_index_makes_what_is_missing(self):
        self.write("m.pbtxt", counter_graph())
        daemon = self.start_daemon('[rotation]\nmax_bytes = "100KiB"', job(
            "m", "m.pbtxt", 'every = "0s"', "steps = 2000", 'init = "init"', 'target = "say"'))
        self.assertEqual(daemon.wait(60), 0)
        summaries = sorted(self.dir.glob("logs/m/summary.*"))
        self.assertGreater(len(summaries), 2)
        subprocess.run(["cp", "-r", "logs", "copy"], cwd=self.dir, check=True)
        self.call("archive", "logs")
        for path in ("logs", "copy"):
            self.assertIn(f"made 0 summary file(s) and kept {len(summaries)}",
                          self.call("index", path).stdout)
        summaries[0].unlink()
        summaries[1].write_bytes(summaries[1].read_bytes()[:-1])
        for command in (["ls"], ["cat", "--step", "1500"], ["tail", "--kind", "change"]):
            self.assertEqual(self.call(*command, "logs").stdout,
                             self.without_summaries(*command, "logs"))
        self.assertIn("made 2 summary file(s)", self.call("index", "logs").stdout)

    def test_another_writers_log_is_summarised_in_the_cache_and_left_alone(self):
        self.append("train", records.scalars(range(2000)))
        before = sorted(self.dir.glob("logs/**/*"))
        self.assertIn(os.environ["GRAPHTAP_CACHE"], self.call("index", "logs").stdout)
        self.assertEqual(sorted(self.dir.glob("logs/**/*")), before)
        self.assertEqual(self.call("ls", "logs").stdout, self.without_summaries("ls", "logs"))
        self.append("train", records.scalar(2000))
        self.assertIn(" 2001 ", self.call("ls", "logs").stdout)
        self.assertIn("made 1", self.call("index", "logs").stdout)
        shutil.move(self.dir / "logs", self.dir / "moved")
        self.assertIn("removed 1", self.call("index", "moved").stdout)

    def test_the_golden_summary_still_fits_and_answers(self):
        shutil.copytree(ROOT / "tests/golden/summary-v1/logs", self.dir / "logs")
        self.assertIn("made 0 summary file(s) and kept 1", self.call("index", "logs").stdout)
        for command in (["ls"], ["cat", "--request", "order-637"], ["cat", "--failures"]):
            answer = self.call(*command, "logs").stdout
            self.assertEqual(answer, self.without_summaries(*command, "logs"))
            self.assertIn("numerics", answer)
