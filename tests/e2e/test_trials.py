"""Trying a new version: a replay of many requests, a shadow and a canary."""

import json
import shutil

from harness import wait_until
from layered import layered_model, rows
from service import ServiceCase, line_model


class TrialCase(ServiceCase):
    def send_rows(self, count, prefix="r"):
        return [self.predict({"instances": [row]}, f"{prefix}{number}")
                for number, row in enumerate(rows(count, 1))]


class ReplayTest(TrialCase):
    def setUp(self):
        super().setUp()
        self.publish("m/1", layered_model())
        self.serve('record_requests = "all"')
        self.send_rows(40)
        self.stop(self.daemon)

    def replay(self, candidate, *flags, status=0):
        shutil.rmtree(self.dir / "next", ignore_errors=True)
        self.publish("next", candidate)
        self.done = self.call("replay", "logs", "--since=1h", "--against=next", "--check",
                              "--format=json", *flags, status=status)
        return json.loads(self.done.stdout)

    def test_a_changed_layer_is_named_and_fails_the_check(self):
        report = self.replay(layered_model(gain=-1), status=1)
        self.assertEqual((report["requests"], report["differing"], report["first_tensor"]),
                         (40, 40, "second"))
        self.assertEqual(report["outputs"][0]["changed_top_classes"], 40)
        largest = max(abs(number) for row in rows(40, 1) for number in row)
        self.assertAlmostEqual(report["outputs"][0]["error"]["max"], 2, delta=2 / largest**3)
        self.assertEqual([worst["first_tensor"] for worst in report["worst"]], ["second"] * 5)
        self.assertGreater(report["latency_ratio"], 0)

    def test_tolerances_decide(self):
        self.assertEqual(self.replay(layered_model())["differing"], 0)
        near = layered_model(gain=1.001)
        self.replay(near, status=1)
        for flag in ("--rtol=0.002", "--atol=0.002", "--max-differing=1"):
            self.replay(near, flag)
        self.replay(near, "--precision=bfloat16")
        self.replay(near, "--precision=bfloat16", "--rtol=1e-4", status=1)
        self.replay(layered_model(), "--max-latency-ratio=0.001", status=1)

    def test_new_nans_fail_at_any_tolerance(self):
        report = self.replay(layered_model(last="Sqrt"), "--max-differing=1", status=1)
        self.assertEqual(report["new_nans"], sum(max(row) > 0 for row in rows(40, 1)))

    def test_the_recorded_outputs_serve_when_the_old_model_is_gone(self):
        shutil.rmtree(self.dir / "m")
        self.assertEqual(self.replay(layered_model())["differing"], 0)
        self.assertEqual(self.replay(layered_model(gain=2), status=1)["differing"], 40)
        self.assertIn("recorded outputs are used", self.done.stderr)

    def test_failures_alone_are_no_pass(self):
        self.publish("m/2", line_model())
        self.serve('record_requests = "failures"')
        self.predict({"instances": [-1]})
        self.stop(self.daemon)
        self.replay(line_model(offset=9), "--version=2", status=1)
        self.assertIn("no output to compare", self.done.stderr)

    def test_no_matching_request_is_no_pass(self):
        self.assertIn("no such request", self.call("replay", "logs", "--until=1h", "--against=m",
                                                   "--check", status=1).stderr)


class ShadowTest(TrialCase):
    def serve_with_shadow(self, live, candidate):
        self.publish("m/1", live)
        self.publish("next", candidate)
        self.serve('shadow = { model = "next", share = 1.0 }')
        wait_until(lambda: "the shadow" in self.log())

    def comparison(self):
        self.stop(self.daemon)
        row, = self.cat("logs", "--kind", "comparison")
        return row["value"]

    def test_it_names_the_layer_and_changes_no_reply(self):
        self.serve_with_shadow(layered_model(), layered_model(gain=2))
        for _ in range(20):
            reply = self.predict({"instances": [[0.25] * 4]})
            self.assertAlmostEqual(reply.body["predictions"][0][0], -0.244919, places=5)
        found = self.comparison()
        self.assertEqual(found["requests"] + found["skipped"], 20)
        self.assertEqual((found["differing"], found["first_tensor"]), (found["requests"], "second"))
        self.assertFalse(any("inputs" in row["value"] for row in self.requests().values()))

    def test_its_prints_and_failures_are_not_the_jobs(self):
        failing = line_model().replace("GreaterEqual", "Less")
        self.serve_with_shadow(line_model(), failing)
        for _ in range(5):
            self.assertEqual(self.predict().status, 200)
        found = self.comparison()
        self.assertEqual(found["new_failures"] + found["skipped"], 5)
        self.assertEqual([len(self.cat("logs", "--kind", kind)) for kind in ("print", "assert")],
                         [5, 0])

    def test_one_that_cannot_load_leaves_the_job_serving(self):
        self.publish("m/1", line_model())
        self.publish("next", "nonsense")
        self.serve('shadow = "next"')
        wait_until(lambda: "cannot load the shadow" in self.log())
        self.assertEqual(self.predict().status, 200)


class CanaryTest(TrialCase):
    def versions(self, prefix):
        return [row["value"]["version"] for name, row in self.requests().items()
                if name.startswith(prefix)]

    def test_the_same_ids_go_to_it_after_a_restart(self):
        self.publish("m/1", layered_model())
        self.publish("m/2", layered_model(gain=2))
        taken = []
        for _ in range(2):
            self.serve("canary = { version = 2, share = 0.25 }")
            self.send_rows(200)
            self.stop(self.daemon)
            taken.append(self.versions("r"))
        self.assertEqual(*taken)
        self.assertAlmostEqual(taken[0].count(2), 50, delta=20)

    def test_nans_roll_it_back_on_record_and_for_good(self):
        self.publish("m/1", layered_model())
        self.publish("m/2", layered_model(gain="nan"))
        canary = "canary = { version = 2, share = 0.2 }"
        self.serve(canary)
        self.send_rows(200)
        self.assertEqual(self.versions("r").count(2), 5)
        wait_until(lambda: 'canary_rolled_back{run="m"} 1' in self.curl("/metrics").body)
        self.stop(self.daemon)
        rollback, = self.cat("logs", "--failures", "--kind", "change")
        self.assertIn("version 2: 5 of its last 5", rollback["text"])
        for number, line in enumerate([canary, "canary = { version = 3 }", ""]):
            self.serve(line)
            self.send_rows(50, f"later{number}-")
            self.stop(self.daemon)
        self.assertEqual(set(self.versions("later")), {1})
        self.serve("canary = { version = 2, share = 1.0, max_failure_rate = 1.0 }")
        self.send_rows(5, "again")
        self.assertEqual(self.versions("again"), [2] * 5)

    def test_the_old_version_outlasts_its_files_while_only_a_bad_one_is_left(self):
        for number, line in enumerate(["canary = { version = 2, share = 0.5 }", ""]):
            shutil.rmtree(self.dir / "m", ignore_errors=True)
            self.publish("m/1", layered_model())
            self.publish("m/2", layered_model(gain="nan"))
            self.serve(line)
            self.send_rows(50)
            shutil.rmtree(self.dir / "m/1")
            self.publish("m/0", "nonsense")  # Its error shows that the daemon has looked again.
            wait_until(lambda: "version 0" in self.log())
            self.send_rows(20, f"later{number}-")
            self.stop(self.daemon)
        self.assertEqual(set(self.versions("later")), {1})
        self.assertIn("version 2 was rolled back as a canary", self.log())

    def test_a_line_that_was_forgotten_still_leaves_a_version_to_serve(self):
        self.publish("m/3", layered_model())
        self.publish("m/4", layered_model())
        self.serve("canary = { version = 2 }")
        self.send_rows(3)
        self.assertEqual(self.versions("r"), [4] * 3)
