"""Profiles and `graphtap drift`, through the programs."""

import base64
import json
import re
import struct
import time

import records
from harness import job, wait_until
from layered import layered_model, rows
from service import ServiceCase, identity_model


class DriftTest(ServiceCase):
    def record(self, instances, *lines):
        """Returns a time that is after these rows, in the form that --since takes."""
        self.serve(*lines)
        for start in range(0, len(instances), 50):
            self.assertEqual(self.predict({"instances": instances[start:start + 50]}).status, 200)
        self.stop(self.daemon)
        return f"@{time.time()}"

    def drifted(self, *flags, path="logs"):
        report = json.loads(self.call("drift", path, "--format", "json", *flags).stdout)
        return {(found["tensor"], found["column"])
                for found in report["tensors"] if found["drifted"]}

    def stored(self):
        return b"".join(path.read_bytes() for path in self.dir.glob("logs/m/*"))

    def test_default_settings_find_one_moved_feature_and_no_other(self):
        self.publish("m/1", layered_model())
        first = self.record(rows(1000, 1))
        second = self.record(rows(1000, 2))
        self.record(rows(1000, 3, shift=3))
        self.call("drift", "logs", "--since", first, "--until", second, "--check")
        self.assertEqual(self.drifted("--since", second), {("x", 2), ("y", 2)})
        self.assertEqual(self.drifted("--since", second, "--ignore", "x:2"), {("y", 2)})
        done = self.call("drift", "logs", "--since", second, "--baseline-since", first,
                         "--baseline-until", second, "--check", status=1)
        self.assertRegex(
            done.stdout, r"(?s)input x:2: distance 0\.8.*baseline .*recent .*median [23]"
            r".*earliest in the graph is x:2")

    def test_a_request_of_the_wrong_shape_does_not_hide_a_column(self):
        self.publish("m/1", layered_model())
        since = self.record(rows(500, 1))
        self.serve()
        for instances in ([[1, 2, 3]], rows(500, 2, shift=3)):
            self.predict({"instances": instances})
        self.stop(self.daemon)
        self.assertIn(("x", 2), self.drifted("--since", since))

    def test_with_nothing_to_compare_there_is_no_verdict(self):
        self.publish("m/1", layered_model())
        end = self.record(rows(100, 1))
        self.assertIn("baseline has no profile",
                      self.call("drift", "logs", "--since=1h", "--check", status=1).stderr)
        self.assertIn("no profile of that time",
                      self.call("drift", "logs", "--since", end, status=1).stderr)

    def test_a_profile_tap_names_the_first_layer_that_moved(self):
        taps = 'taps = [{tensor = "second", as = "profile"}, {tensor = "first", as = "profile"}]'
        self.publish("m/1", layered_model())
        since = self.record(rows(1000, 1), taps)
        self.publish("m/2", layered_model(gain=5))
        self.record(rows(1000, 2), taps)
        self.assertEqual({name for name, _ in self.drifted("--since", since)}, {"second", "y"})
        self.assertIn("earliest in the graph is second:",
                      self.call("drift", "logs", "--since", since).stdout)

    def test_baselines_from_training_data_and_from_a_saved_time(self):
        self.publish("m/1", layered_model())
        header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1000, 4), }".ljust(117)
        self.write("train.npy", b"\x93NUMPY\1\0\x76\0" + header + b"\n"
                   + b"".join(struct.pack("<4f", *row) for row in rows(1000, 1)))
        self.call("profile", "m/1", "--feed", "x=train.npy", "-o", "train.baseline")
        since = self.record(rows(1000, 2))
        self.assertEqual(self.drifted("--since=1h", "--baseline=train.baseline"), set())
        self.call("drift", "logs", "--since=1h", "--save=good.baseline")
        self.call("drift", "logs", "--since=1h", "--save=good.baseline", status=1)
        self.record(rows(1000, 3, shift=1))
        for baseline in ("train.baseline", "good.baseline"):
            self.assertIn(("x", 2), self.drifted("--since", since, "--baseline", baseline))

    def test_the_windows_of_several_hosts_are_merged(self):
        self.publish("m/1", layered_model())
        (self.dir / "fleet").mkdir()
        since = self.record(rows(500, 1))
        for number in (1, 2):
            (self.dir / "logs").rename(self.dir / f"fleet/web-{number}")
            self.record(rows(500, 1 + number, shift=2))
        (self.dir / "logs").rename(self.dir / "fleet/web-3")
        worst = json.loads(self.call("drift", "fleet", "--since", since, "--format=json").stdout)
        self.assertEqual((worst["tensors"][0]["recent"]["rows"], worst["tensors"][0]["drifted"]),
                         (1000, True))

    def test_examples_are_profiled_by_feature_and_keep_no_word(self):
        def examples(country, has_age):
            made = (records.example(country=[country if i % 2 else "secret-fr"], size=[i % 7.0],
                                    **({"age": [i / 10]} if has_age else {})) for i in range(400))
            return [{"b64": base64.b64encode(each[12:-4]).decode()} for each in made]
        self.publish("m/1", identity_model(e="DT_STRING").replace("e_out", "e_bytes"))
        since = self.record(examples("secret-de", True))
        self.record(examples("secret-us", False))
        self.assertEqual(self.drifted("--since", since, "--tensor=e"), {("e", "country"),
                                                                        ("e", "age")})
        self.assertNotIn(b"secret", self.stored())
        self.record(examples("secret-us", False), "profile_words = true")
        self.assertIn("'secret-us'", self.call("drift", "logs", "--since", since).stdout)

    def test_few_rows_and_omitted_inputs_are_not_given_away(self):
        self.publish("m/1", layered_model())
        self.record([[1234.5] * 4] * 19)
        self.record([[1234.5] * 4] * 200)  # Four requests that repeat one caller's values.
        self.record([[1234.5] * 4] * 100, 'omit_inputs = ["x"]')
        self.record([[1234.5] * 4] * 100, "profile = false")
        few, _, omitting = self.cat("logs", "--kind", "profile")
        self.assertEqual(few["value"]["tensors"], [])
        self.assertEqual({found["tensor"] for found in omitting["value"]["tensors"]}, {"y"})
        self.assertNotIn(struct.pack("<f", 1234.5), self.stored())

    def test_the_daemon_records_each_window_and_has_a_metric(self):
        self.publish("m/1", layered_model())
        self.serve('profile_every = "1s"')
        self.predict({"instances": rows(1000, 1)})
        wait_until(lambda: self.cat("logs", "--kind", "profile"))

        def has_drifted():
            self.predict({"instances": rows(100, 2, shift=3)})
            return re.search(r'graphtap_drifted_columns{run="m"} 2', self.curl("/metrics").body)

        self.assertRegex(
            wait_until(has_drifted).string, r'drift_distance{run="m",tensor="x"} 0\.[89]')

    def test_a_stream_is_profiled_by_default(self):
        self.publish("m/1", identity_model(a="DT_FLOAT"))
        self.write("data.csv", "a\n" + "".join(f"{i}\n" for i in range(101)))
        daemon = self.start_daemon(
            job("m", "m/1", 'fetch = "a_out"\n[job.infeed]\nfiles = "data.csv"\nepochs = 1',
                'batch_size = 101\nfeeds = { a = ["a"] }'))
        self.assertEqual(daemon.wait(60), 0, daemon.err.read_text())
        profile, = self.cat("logs", "--kind", "profile")
        self.assertAlmostEqual(profile["value"]["tensors"][0]["percentiles"][50], 50, delta=3)
