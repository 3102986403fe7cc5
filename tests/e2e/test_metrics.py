"""/metrics, under Debian's Prometheus and promtool."""

import http.client
import json
import math
import re
import shutil
import urllib.parse

import records
from dashboards import DashboardCase
from harness import ROOT, THERMOSTAT, free_port, job, wait_until

MONITORING = ROOT / "conf/monitoring"


class MetricsTest(DashboardCase):
    def start_busy_daemon(self):
        self.serve(top=[
            "max_prints_per_second = 1",
            job("room", THERMOSTAT, 'every = "5ms"', 'init = "init"', 'target = "step"',
                'fetch = "temperature"')])
        for value in (1.0, 2.0, -1.0):
            self.predict({"instances": [value]})

    def check_with_promtool(self):
        scraped = self.fetch("/metrics").body.encode()
        self.call("check", "metrics", program="promtool", input=scraped)

    def test_the_counts_are_those_of_the_records_and_pass_promtool(self):
        self.start_busy_daemon()
        wait_until(lambda: self.jobs()["room"]["failures"] > 2)
        self.admin("job", "pause", "room")
        wait_until(lambda: self.metrics().get('graphtap_assert_failures_total{run="room"}')
                   == len(self.cat("logs/room", "--kind", "assert")))
        metrics, room = self.metrics(), self.jobs()["room"]
        last = self.cat("logs", "--tag", "temperature")[-1]["value"]
        self.assertAlmostEqual(metrics['graphtap_scalar{run="room",tag="temperature"}'], last, 4)
        self.assertGreater(room["drops"], 0)
        for name, value in {
            'steps_total{run="room"}': room["steps"],
            'step_seconds_count{run="room"}': room["steps"],
            'dropped_records_total{run="room"}': room["drops"],
            'steps_total{run="m"}': 3,
            'requests_total{run="m",code="200"}': 2,
            'requests_total{run="m",code="400"}': 1,
            'request_run_seconds_bucket{run="m",le="+Inf"}': 3,
            'job_healthy{run="m"}': 1,
            "follower_ready": 1,
        }.items():
            self.assertEqual(metrics["graphtap_" + name], value, name)
        wait_until(lambda: self.metrics()['graphtap_log_bytes{run="m"}']
                   == sum(path.stat().st_size for path in self.dir.glob("logs/m/events.*")))
        self.check_with_promtool()

        # A restart must not look like a burst of failures.
        self.stop(self.daemon)
        self.serve()
        self.await_loaded()
        self.assertEqual(self.metrics()['graphtap_assert_failures_total{run="m"}'], 0)

    def test_a_daemons_counters_ignore_what_becomes_of_its_files(self):
        self.serve("record_requests = false")
        for count in (12, 15):
            while self.jobs()["m"]["steps"] < count:
                self.predict({"instances": [-1.0]})
            metrics = self.metrics()
            self.assertEqual([metrics[f"graphtap_{name}"] for name in (
                'assert_failures_total{run="m"}', 'prints_total{run="m"}',
                'requests_total{run="m",code="400"}', 'request_run_seconds_count{run="m"}')],
                [count] * 4)
            shutil.rmtree(self.dir / "logs/m")

    def test_a_logs_counters_do_not_fall_when_a_file_goes(self):
        self.write("logs/a/events.out.tfevents.1", records.scalars(range(9)) + b"junk" * 9
                   + records.scalar(9))
        self.write("logs/a/events.out.tfevents.2", records.scalars(range(10, 13)))
        self.show()
        wait_until(lambda: [run["values"] for run in self.api("runs")["runs"]] == [13])
        (self.dir / "logs/a/events.out.tfevents.1").unlink()
        wait_until(lambda: [run["values"] for run in self.api("runs")["runs"]] == [3])
        self.await_loaded()
        self.assertEqual([self.metrics()[f'graphtap_{name}_total{{run="a"}}']
                          for name in ("values", "damaged_bytes")], [13, 36])

    def test_scalars_are_capped_and_any_name_or_value_is_sound(self):
        tags = [b'quote " and \\ and \n', b"\xff", b"\xfe"]
        self.append("new", b"".join(records.scalar(1, tag, math.nan, 2e9) for tag in tags))
        self.append("a stale run", records.scalar(41, "old"))
        self.show("logs", "--max-metric-scalars", 3)
        self.await_loaded()
        metrics = self.metrics()
        self.assertEqual([math.isnan(value) for name, value in metrics.items()
                          if name.startswith("graphtap_scalar{")], [True] * 3)
        self.assertEqual(metrics["graphtap_scalars_left_out"], 1)
        self.assertEqual(metrics['graphtap_nan_scalars{run="new"}'], 3)
        self.assertEqual(metrics['graphtap_steps_total{run="a stale run"}'], 42)
        self.check_with_promtool()

    def test_prometheus_scrapes_it_raises_the_alerts_and_fills_the_grafana_panels(self):
        self.start_busy_daemon()
        config = (MONITORING / "prometheus.yml").read_text().replace("15s", "200ms")
        self.write("prometheus.yml", config.replace("8501", str(self.port)))
        self.write("alerts.yml", (MONITORING / "alerts.yml").read_text())
        port = free_port()
        server = self.start("--config.file=prometheus.yml", "--storage.tsdb.path=data",
                            f"--web.listen-address=127.0.0.1:{port}", program="prometheus")
        wait_until(lambda: "ready to receive" in server.err.read_text())

        def ask(expression):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/api/v1/query?query=" + urllib.parse.quote(expression))
            reply = json.load(connection.getresponse())
            connection.close()
            self.assertEqual(reply["status"], "success", reply)
            return reply["data"]["result"]

        wait_until(lambda: {"GraphtapAssertionsFailing", "GraphtapRecordsDropped"} <= {
            alert["metric"]["alertname"] for alert in ask('ALERTS{alertstate="firing"}')})
        for panel in json.loads((MONITORING / "grafana.json").read_text())["panels"]:
            for target in panel["targets"]:
                expression = target["expr"].replace("$__rate_interval", "1m")
                expression = re.sub(r"\$\w+", ".*", expression)
                self.assertEqual(bool(ask(expression)), "upload" not in expression, expression)

    def test_each_alert_fires_on_its_cause_and_names_only_metrics_that_exist(self):
        self.call("test", "rules", ROOT / "tests/e2e/alerts_test.yml", program="promtool")
        source = (ROOT / "dashboard/metrics.cc").read_text()
        for path in MONITORING.iterdir():
            for name in re.findall(r"graphtap_(\w+)", path.read_text()):
                self.assertIn(f'"{name.removesuffix("_bucket")}"', source)
